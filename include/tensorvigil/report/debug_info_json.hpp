#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <tensorvigil/collect/info/records.hpp>
#include <tensorvigil/report/file.hpp>
#include <tensorvigil/report/json_reader.hpp>
#include <tensorvigil/report/json_syntax.hpp>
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

/// Has a value or an error, and never both.
struct debug_info_result {
  std::optional<info::debug_info> value = {};
  std::optional<failure> error = {};

  explicit operator bool() const noexcept {
    return value.has_value();
  }
};

/// Reads what `to_json` writes, or a DebugInfo of torsh, which has no schema.
[[nodiscard]] inline debug_info_result parse_debug_info(std::string_view json) {
  nlohmann::json root;
  if (auto failed = detail::reporting::parse_json(json, root)) {
    return {.error = std::move(failed)};
  }
  if (const auto schema = root.find("schema");
      schema != root.end() && *schema != std::string(debug_info_schema)) {
    const std::string reason =
        detail::text({"expected ", detail::quoted{debug_info_schema},
                      ". This is another kind of file, or a later version."});
    return {.error = failure{.place = "schema", .reason = reason}};
  }
  info::debug_info record;
  detail::reporting::json_reader reader;
  reader.read(root, record);
  if (reader.failed) {
    return {.error = std::move(reader.failed)};
  }
  return {.value = std::move(record)};
}

[[nodiscard]] inline debug_info_result load_debug_info(const std::string& path) {
  std::string bytes;
  if (auto failed = detail::reporting::read_file(path, bytes)) {
    return {.error = std::move(failed)};
  }
  debug_info_result result = parse_debug_info(bytes);
  if (result.error) {
    result.error->file = path;
  }
  return result;
}

} // namespace tensorvigil::report
