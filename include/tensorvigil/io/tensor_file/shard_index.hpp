#pragma once

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/core/text.hpp>
#include <tensorvigil/io/failure.hpp>
#include <tensorvigil/io/json_text.hpp>
#include <tensorvigil/io/tensor_file/input_file.hpp>
#include <tensorvigil/io/tensor_file/json_header.hpp>
#include <tensorvigil/io/tensor_file/natural_order.hpp>

// model.safetensors.index.json is `{"metadata": {...}, "weight_map": {"tensor": "shard", ...}}`.
namespace tensorvigil::detail {

/// The names of the tensors in each shard.
using shard_index = std::map<std::string, std::vector<std::string>, natural_order>;

/// Overwrites Python's bare NaN and Infinity with 0. They can only be metadata, which is not used.
inline void blank_non_finite(std::string& json) {
  bool in_string = false;
  for (std::size_t at = 0; at < json.size(); ++at) {
    if (json[at] == '"') {
      in_string = !in_string;
    } else if (in_string) {
      at += json[at] == '\\' ? 1U : 0U;
    } else if (json.compare(at, 3, "NaN") == 0) {
      json.replace(at, 3, "0  ");
    } else if (json.compare(at, 8, "Infinity") == 0) {
      json.replace(at, 8, "0       ");
    }
  }
}

/// By its spelling alone. A link may lead anywhere, as each in a Hugging Face cache does.
inline bool stays_inside(const std::string& name) {
  const std::filesystem::path path(name);
  return !name.empty() && name.find('\0') == std::string::npos && !path.has_root_path() &&
         std::find(path.begin(), path.end(), "..") == path.end();
}

inline std::optional<failure> read_shard_index(input_file& input, shard_index& out) {
  const std::string& path = input.found().path;
  if (input.found().size > max_json_bytes) {
    return failure{.file = path, .reason = "is past the limit of 100 MB for an index."};
  }
  std::optional<std::string> source = as_utf8(input.text_at(0, max_json_bytes));
  if (!source) {
    return failure{.file = path, .reason = "is neither UTF-8 nor UTF-16 text."};
  }
  blank_comments(*source);
  blank_non_finite(*source);
  nlohmann::json index;
  if (auto error = parse_json(*source, index, header_limits)) {
    return input.error().value_or(failure{path, error->place, error->reason});
  }

  const auto map = index.find("weight_map");
  if (map == index.end() || !map->is_object() || map->empty()) {
    return failure{.file = path,
                   .reason = "is JSON, but no index of shards: it has no weight_map of tensors."};
  }
  for (auto entry = map->begin(); entry != map->end(); ++entry) {
    const auto* const shard = entry->get_ptr<const std::string*>();
    if (shard == nullptr || !stays_inside(*shard)) {
      return failure{path, text({"weight_map[", quoted{entry.key().substr(0, 200)}, "]"}),
                     "a shard must be the name of a file inside the index's folder."};
    }
    out[*shard].push_back(entry.key());
  }
  return std::nullopt;
}

} // namespace tensorvigil::detail
