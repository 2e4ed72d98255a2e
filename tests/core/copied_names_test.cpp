#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/core/copied_names.hpp>

TEST_CASE("a timer's names outlive the originals, whether or not they fit in place") {
  for (std::size_t length = 0; length < 300; ++length) {
    std::string first(length, 'a');
    std::string last = "input";
    tensorvigil::detail::copied_names names;
    names.keep(first, "type", {std::string_view(), last});
    first.assign(length, '?');
    last.assign(last.size(), '?');
    CHECK(std::vector<std::string>(names.data(), names.data() + names.size()) ==
          std::vector<std::string>{std::string(length, 'a'), "type", "", "input"});
  }
}
