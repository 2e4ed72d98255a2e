#include <cmath>
#include <optional>
#include <string>

#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/io/json_cursor.hpp>

namespace tv = tensorvigil;

namespace {

std::optional<double> number_in(const std::string& source) {
  tv::detail::json_cursor json(source);
  const double value = json.number();
  json.finish();
  return json.failed() ? std::nullopt : std::optional(value);
}

} // namespace

TEST_CASE("a number too small for a double is zero, and one too large is refused") {
  const std::string zeros(400, '0');
  CHECK(number_in("5e-324") == 5e-324);
  CHECK(number_in("0.5e-333") == 0);
  CHECK(number_in("1E-99999999999999999999") == 0);
  CHECK(number_in("0." + zeros + "1") == 0);
  CHECK(number_in("0." + zeros + "1e+5") == 0);
  CHECK(std::signbit(number_in("-1e-400").value_or(1)));

  CHECK(!number_in("1e400"));
  CHECK(!number_in("0.1e+99999999999999999999"));
  CHECK(!number_in("1" + zeros));
  CHECK(!number_in("-1" + zeros + "e-5"));
  CHECK(!number_in("\"1e-400\""));
}
