#pragma once

#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include <tensorvigil/core/pattern.hpp>
#include <tensorvigil/core/text.hpp>
#include <tensorvigil/io/escape.hpp>
#include <tensorvigil/report/file.hpp>
#include <tensorvigil/report/json_layout.hpp>

namespace tensorvigil::detail::reporting {

/// Fills records from a tree, and keeps the first fault. It descends only as deep as the records
/// do. Keys that no record has are ignored, so that a later version's file opens.
class json_reader {
public:
  using tree = nlohmann::json;

  std::optional<failure> failed;

  void read(const tree& node, bool& out) {
    if (expect(node.is_boolean(), node, "true or false")) {
      out = node.get<bool>();
    }
  }

  void read(const tree& node, std::string& out) {
    if (expect(node.is_string(), node, "text")) {
      out = node.get<std::string>();
    }
  }

  void read(const tree& node, std::uint64_t& out) {
    // Some tools write every number with a fraction.
    const double real = node.is_number_float() ? node.get<double>() : -1;
    const bool whole = real >= 0 && real <= 0x1p53 && real == std::floor(real);
    if (expect(node.is_number_unsigned() || whole, node, "a whole number, 0 or more")) {
      out = node.get<std::uint64_t>();
    }
  }

  /// serde writes null for any number that is not finite.
  void read(const tree& node, double& out) {
    constexpr std::uint64_t infinity = f64_format::first_non_finite;
    if (node.is_null() || node == "NaN") {
      out = std::bit_cast<double>(infinity | std::uint64_t{1} << 51U);
    } else if (node == "Infinity") {
      out = std::bit_cast<double>(infinity);
    } else if (node == "-Infinity") {
      out = std::bit_cast<double>(infinity | f64_format::sign);
    } else if (expect(node.is_number(), node, R"(a number, "NaN", "Infinity" or "-Infinity")")) {
      out = node.get<double>();
    }
  }

  template <json_enum T>
  void read(const tree& node, T& out) {
    const auto& names = json_layout<T>::names;
    std::string choices = "one of";
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (node.is_string() && node.get_ref<const std::string&>() == names[i]) {
        out = static_cast<T>(i);
        return;
      }
      append(choices, {i == 0 ? " " : ", ", names[i]});
    }
    expect(false, node, choices);
  }

  template <class T>
  void read(const tree& node, std::optional<T>& out) {
    if (!node.is_null()) {
      read(node, out.emplace());
    }
  }

  template <class T>
  void read(const tree& node, std::vector<T>& out) {
    if (expect(node.is_array(), node, "a list")) {
      for (std::size_t i = 0; i < node.size() && !failed; ++i) {
        read_at(text({"[", i, "]"}), node[i], out.emplace_back());
      }
    }
  }

  void read(const tree& node, std::array<double, 2>& out) {
    if (expect(node.is_array() && node.size() == 2, node, "a list of two numbers")) {
      read_at("[0]", node.front(), out[0]);
      read_at("[1]", node.back(), out[1]);
    }
  }

  template <class Key, class T>
  void read(const tree& node, std::map<Key, T>& out) {
    if (!expect(node.is_object(), node, "an object")) {
      return;
    }
    for (auto item = node.begin(); item != node.end() && !failed; ++item) {
      Key key = {};
      read_key(item.key(), key);
      read_at(text({"[", quoted{item.key()}, "]"}), item.value(), out[key]);
    }
  }

  template <json_record T>
  void read(const tree& node, T& out) {
    if (!expect(node.is_object(), node, "an object")) {
      return;
    }
    json_layout<T>::each(out, [&](std::string_view key, auto& member) {
      const std::string part = text({path_.empty() ? "" : ".", key});
      if (const auto found = node.find(key); found != node.end()) {
        read_at(part, *found, member);
      } else if (!requires { member.has_value(); } && !matches(defaulted_when_absent<T>, key)) {
        fail(path_ + part, "is missing.");
      }
    });
  }

private:
  template <class T>
  void read_at(const std::string& part, const tree& node, T& out) {
    path_ += part;
    read(node, out);
    path_.resize(path_.size() - part.size());
  }

  void read_key(const std::string& key, std::string& out) {
    out = key;
  }

  void read_key(const std::string& key, int& percent) {
    const auto [end, error] = std::from_chars(key.data(), key.data() + key.size(), percent);
    expect(error == std::errc{} && end == key.data() + key.size() && percent >= 0 && percent <= 100,
           tree(key), "keys from 0 to 100");
  }

  bool expect(bool holds, const tree& node, std::string_view wanted) {
    if (!holds) {
      const std::string found =
          node.is_structured() ? text({"an ", node.type_name()}) : node.dump().substr(0, 60);
      fail(path_, text({"expected ", wanted, ", found ", escaped(found, controls::escape), "."}));
    }
    return holds;
  }

  void fail(const std::string& key, std::string reason) {
    if (!failed) {
      failed = {.place = key, .reason = std::move(reason)};
    }
  }

  std::string path_;
};

} // namespace tensorvigil::detail::reporting
