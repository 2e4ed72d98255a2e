#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include <tensorvigil/io/json_tree.hpp>

namespace tensorvigil::detail {

using config_tree = nlohmann::ordered_json;

inline constexpr std::size_t max_config_bytes = std::size_t{1} << 20U;

inline failure config_too_large() {
  return {.reason = text({"larger than the limit of ", max_config_bytes, " bytes."})};
}

inline std::optional<failure> parse_config_tree(std::string_view bytes, config_tree& root) {
  if (bytes.size() > max_config_bytes) {
    return config_too_large();
  }
  return parse_json_file(bytes, root, {.depth = 16, .keys = 256},
                         "empty. Write {} for the defaults.");
}

} // namespace tensorvigil::detail
