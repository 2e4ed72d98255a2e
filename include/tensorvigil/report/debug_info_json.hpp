#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <tensorvigil/collect/info/records.hpp>
#include <tensorvigil/report/json_result.hpp>
#include <tensorvigil/report/json_writer.hpp>

namespace tensorvigil::report {

inline constexpr std::string_view debug_info_schema = "tensorvigil/debug_info/1";

inline std::string to_json(const info::debug_info& record) {
  using writer = detail::reporting::json_writer;
  writer::tree root = writer::tree::object();
  writer::add(root, "schema", std::string(debug_info_schema));
  writer::add_fields(root, record);
  return root.dump(2) + '\n';
}

/// Reads what `to_json` writes, or a DebugInfo of torsh, which has no schema.
[[nodiscard]] inline result<info::debug_info> parse_debug_info(std::string_view json) {
  const auto check_schema = [](const nlohmann::json& root) -> std::optional<failure> {
    const auto schema = root.find("schema");
    if (schema == root.end() || *schema == std::string(debug_info_schema)) {
      return std::nullopt;
    }
    return failure{.place = "schema",
                   .reason = detail::text({"expected ", detail::quoted{debug_info_schema},
                                           ". This is another kind of file, or a later version."})};
  };
  return detail::reporting::parse_record<info::debug_info>(json, check_schema);
}

[[nodiscard]] inline result<info::debug_info> load_debug_info(const std::string& path) {
  return detail::reporting::load_record(path, parse_debug_info);
}

} // namespace tensorvigil::report
