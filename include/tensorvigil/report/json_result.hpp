#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <tensorvigil/io/json_tree.hpp>
#include <tensorvigil/report/file.hpp>
#include <tensorvigil/report/json_reader.hpp>

namespace tensorvigil::report {

/// Has a value or an error, and never both.
template <class Record>
struct result {
  std::optional<Record> value = {};
  std::optional<failure> error = {};

  explicit operator bool() const noexcept {
    return value.has_value();
  }
};

} // namespace tensorvigil::report

namespace tensorvigil::detail::reporting {

/// `prepare(root)` may change the tree, or refuse it.
template <class Record>
report::result<Record> parse_record(std::string_view json, const auto& prepare) {
  nlohmann::json root;
  json_reader reader;
  reader.failed = parse_json_file(json, root);
  if (!reader.failed) {
    reader.failed = prepare(root);
  }
  Record record;
  if (!reader.failed) {
    reader.read(root, record);
  }
  if (reader.failed) {
    return {.error = std::move(reader.failed)};
  }
  return {.value = std::move(record)};
}

template <class Record>
report::result<Record> load_record(const std::string& path,
                                   report::result<Record> (&parse)(std::string_view)) {
  std::string bytes;
  if (auto failed = read_file(path, bytes)) {
    return {.error = std::move(failed)};
  }
  report::result<Record> loaded = parse(bytes);
  if (loaded.error) {
    loaded.error->file = path;
  }
  return loaded;
}

} // namespace tensorvigil::detail::reporting
