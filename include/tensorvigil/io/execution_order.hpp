#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/core/dtype.hpp>
#include <tensorvigil/core/site.hpp>
#include <tensorvigil/core/text.hpp>
#include <tensorvigil/io/failure.hpp>
#include <tensorvigil/io/json_cursor.hpp>
#include <tensorvigil/io/json_lines.hpp>
#include <tensorvigil/io/line_reader.hpp>
#include <tensorvigil/io/tensor_file/byte_source.hpp>
#include <tensorvigil/io/tensor_file/input_file.hpp>

// The two places where stored tensors keep the order in which they were computed.
namespace tensorvigil::detail {

/// A line of a dump folder's index.
struct dumped_tensor {
  std::string name = {};
  std::string file = {};
  std::optional<tensorvigil::role> role = {};
  std::optional<std::uint64_t> step = {};
  std::optional<dtype> type = {}; ///< before it was widened to one that NumPy has
  std::string scope = {};
};

inline dumped_tensor read_dumped_tensor(json_cursor& json) {
  dumped_tensor out;
  bool named = false;
  json.object([&](std::string_view key) {
    if (json.null()) {
      return;
    }
    if (key == "name") {
      out.name = json.text();
      named = true;
    } else if (key == "file") {
      out.file = json.text();
    } else if (key == "scope") {
      out.scope = json.text();
    } else if (key == "step") {
      out.step = json.whole();
    } else if (key == "role") {
      out.role = json.choice(role::scalar);
    } else if (key == "dtype") {
      out.type = json.choice(dtype::boolean);
    } else {
      json.skip();
    }
  });
  json.finish();
  if (!named || out.file.empty()) {
    json.refuse({"a tensor needs a name and a file."});
  }
  return out;
}

inline std::optional<failure> read_dump_index(const std::string& path,
                                              std::vector<dumped_tensor>& out,
                                              std::vector<std::string>& warnings) {
  constexpr std::string_view schema = "tensorvigil/dump/1";
  line_reader lines(path);
  const auto read = [&](std::string_view line) {
    json_cursor json(line);
    if (lines.lines_given() == 1) {
      if (peek_text(line, "schema") != schema) {
        json.refuse({R"(an index begins with {"schema": )", quoted{schema}, "}."});
      }
    } else if (dumped_tensor tensor = read_dumped_tensor(json); !json.failed()) {
      out.push_back(std::move(tensor));
    }
    return json.failed();
  };
  return read_json_lines(lines, false, read,
                         [&](const failure& warning) { warnings.push_back(warning.message()); });
}

/// The names in `order` of a sound safetensors file's metadata. As metadata is text, that is a list
/// in JSON within a string. Any other `order` is some other program's, and gives none.
inline std::vector<std::string> safetensors_order(const std::string& path) {
  input_file input(path);
  const std::string header = input.text_at(8, little_endian(input.text_at(0, 8)));
  std::string order;
  json_cursor json(header);
  const auto find = [&](std::string_view wanted, const auto& read) {
    json.object([&](std::string_view key) {
      if (key == wanted) {
        read();
      } else {
        json.skip();
      }
    });
  };
  find("__metadata__", [&] { find("order", [&] { order = json.text(); }); });

  std::vector<std::string> names;
  json_cursor list(order);
  list.array([&] { names.push_back(list.text()); });
  return list.failed() ? std::vector<std::string>() : names;
}

} // namespace tensorvigil::detail
