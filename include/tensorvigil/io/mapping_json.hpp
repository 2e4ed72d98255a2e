#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/config/validate.hpp>
#include <tensorvigil/core/text.hpp>
#include <tensorvigil/io/config_suggestion.hpp>
#include <tensorvigil/io/config_syntax.hpp>
#include <tensorvigil/io/failure.hpp>
#include <tensorvigil/io/tensor_mapping.hpp>
#include <tensorvigil/io/whole_file.hpp>

namespace tensorvigil {

namespace detail {

inline constexpr std::string_view mapping_schema = "tensorvigil/mapping/1";

} // namespace detail

struct loaded_mapping {
  tensor_mapping mapping = {};
  std::optional<failure> error = {};
};

namespace detail {

class mapping_reader {
public:
  key_trail trail;

  void read(const config_tree& node, tensor_mapping& out) {
    if (!is_object(node, {"schema", "tensors", "ignore", "order", "comment"})) {
      return;
    }
    std::string schema;
    member(node, "schema", schema);
    if (schema != mapping_schema) {
      trail.within("schema", [&] {
        trail.expected(quoted{mapping_schema}, schema.empty() ? "left out" : excerpt(schema));
      });
    }
    std::optional<std::string> order;
    member(node, "order", order);
    if (order && *order != "entries") {
      trail.within("order", [&] { trail.expected("\"entries\"", excerpt(*order)); });
    }
    out.order_by_entries = order.has_value();
    member(node, "tensors", out.tensors);
    member(node, "ignore", out.ignore);
  }

private:
  using mapping = tensor_mapping;

  void read(const config_tree& node, mapping::entry& out) {
    if (is_object(node, {"reference", "run", "comment"})) {
      required(node, "reference", out.reference);
      required(node, "run", out.run);
    }
  }

  void read(const config_tree& node, mapping::side& out) {
    if (node.is_string()) {
      read(node, out.name);
    } else if (is_object(node, {"name", "role", "occurrence", "step", "join", "apply"})) {
      required(node, "name", out.name);
      member(node, "role", out.role);
      member(node, "occurrence", out.occurrence);
      member(node, "step", out.step);
      member(node, "join", out.join);
      member(node, "apply", out.apply);
    }
  }

  void read(const config_tree& node, mapping::change& out) {
    if (!is_object(node, {"reshape", "permute", "slice", "tail"})) {
      return;
    }
    if (node.size() != 1) {
      trail.fail("must hold one change. Give each an object of its own, in order.");
    } else if (node.contains("reshape")) {
      required(node, "reshape", out.emplace<mapping::reshape>().shape);
    } else if (node.contains("permute")) {
      required(node, "permute", out.emplace<mapping::permute>().order);
    } else if (node.contains("slice")) {
      required(node, "slice", out.emplace<mapping::slice>());
    } else {
      required(node, "tail", out.emplace<mapping::tail>().axis);
    }
  }

  void read(const config_tree& node, mapping::slice& out) {
    if (is_object(node, {"axis", "start", "stop", "step"})) {
      required(node, "axis", out.axis);
      member(node, "start", out.start);
      member(node, "stop", out.stop);
      member(node, "step", out.step);
    }
  }

  void read(const config_tree& node, role& out) {
    for (const role each : {role::activation, role::gradient, role::parameter}) {
      if (node.is_string() && node.get_ref<const std::string&>() == name_of(each)) {
        out = each;
        return;
      }
    }
    refuse("activation, gradient or parameter", node);
  }

  void read(const config_tree& node, axes& out) {
    std::vector<std::int64_t> values;
    read(node, values);
    out = values;
    if (out.truncated()) {
      trail.expected("at most 8 numbers", values.size());
    }
  }

  void read(const config_tree& node, std::string& out) {
    if (node.is_string()) {
      out = node.get_ref<const std::string&>();
    } else {
      refuse("text", node);
    }
  }

  void read(const config_tree& node, std::int64_t& out) {
    constexpr double largest = 0x1p53;
    const double value = node.is_number() ? node.get<double>() : 0.5;
    out = static_cast<std::int64_t>(std::clamp(value, -largest, largest));
    if (static_cast<double>(out) != value) {
      refuse("a whole number", node);
    }
  }

  void read(const config_tree& node, std::uint64_t& out) {
    std::int64_t value = 0;
    read(node, value);
    out = static_cast<std::uint64_t>(value);
    if (value < 0) {
      refuse("0 or more", node);
    }
  }

  template <class T>
  void read(const config_tree& node, std::optional<T>& out) {
    read(node, out.emplace());
  }

  template <class T>
  void read(const config_tree& node, std::vector<T>& out) {
    if (!node.is_array()) {
      refuse("a list", node);
      return;
    }
    out.resize(node.size());
    for (std::size_t index = 0; index < out.size(); ++index) {
      trail.within(index, [&] { read(node[index], out[index]); });
    }
  }

  /// False if it is left out, or null.
  bool member(const config_tree& object, const char* key, auto& out) {
    const auto found = object.find(key);
    const bool given = found != object.end() && !found->is_null();
    if (given) {
      trail.within(key, [&] { read(*found, out); });
    }
    return given;
  }

  void required(const config_tree& object, const char* key, auto& out) {
    if (!member(object, key, out)) {
      trail.within(key, [&] { trail.fail("is missing."); });
    }
  }

  bool is_object(const config_tree& node, std::initializer_list<std::string_view> keys) {
    if (!node.is_object()) {
      refuse("an object", node);
      return false;
    }
    for (auto item = node.begin(); item != node.end(); ++item) {
      if (std::ranges::find(keys, item.key()) == keys.end()) {
        trail.within(key_in_path(item.key()), [&] {
          trail.fail(text(
              {"is no key of a mapping. The nearest is ", nearest_name(item.key(), keys), "."}));
        });
      }
    }
    return !trail.fault();
  }

  void refuse(const char* wanted, const config_tree& found) {
    if (found.is_string()) {
      trail.expected(wanted, excerpt(found.get_ref<const std::string&>()));
    } else if (found.is_structured()) {
      trail.expected(wanted, found.is_array() ? "a list" : "an object");
    } else {
      trail.expected(wanted, found.dump());
    }
  }
};

} // namespace detail

/// The file has the syntax and the limits of a configuration.
[[nodiscard]] inline loaded_mapping load_mapping(const std::string& path) {
  loaded_mapping loaded;
  std::string bytes;
  detail::config_tree root;
  if (const auto error = detail::read_file(path, bytes, detail::max_config_bytes + 1)) {
    loaded.error = error;
  } else if (bytes.empty()) {
    loaded.error = {.reason = "is empty."};
  } else {
    loaded.error = detail::parse_config_tree(bytes, root);
  }
  if (!loaded.error) {
    detail::mapping_reader reader;
    reader.read(root, loaded.mapping);
    if (const auto& fault = reader.trail.fault()) {
      loaded.error = {.place = fault->key,
                      .reason = (fault->key.empty() ? "the top level " : "") + fault->reason};
    }
  }
  if (loaded.error) {
    loaded.error->file = path;
  }
  return loaded;
}

} // namespace tensorvigil
