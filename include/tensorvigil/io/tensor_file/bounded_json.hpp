#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include <tensorvigil/core/text.hpp>
#include <tensorvigil/io/failure.hpp>

namespace tensorvigil::detail {

inline constexpr std::uint64_t max_json_bytes = 100'000'000; // as in safetensors

/// Builds a tree from the parser's events. The parser's own builder has no limits, lets the last of
/// two equal keys win, and tells where the syntax is wrong only by throwing.
class bounded_json {
public:
  using tree = nlohmann::json;

  /// `start` is where `source` lies in its file. The failure names no file.
  static std::optional<failure> parse(std::string_view source, std::uint64_t start, tree& out) {
    bounded_json builder(start, out);
    tree::sax_parse(source, &builder);
    return builder.error_;
  }

  bool null() {
    return add(nullptr);
  }
  bool boolean(bool value) {
    return add(value);
  }
  bool number_integer(std::int64_t value) {
    return add(value);
  }
  bool number_unsigned(std::uint64_t value) {
    return add(value);
  }
  bool number_float(double value, const std::string& /*spelling*/) {
    return add(value);
  }
  bool string(const std::string& value) {
    return add(value);
  }
  bool binary(const tree::binary_t& /*value*/) {
    return false; // JSON has none
  }
  bool start_object(std::size_t /*size*/) {
    return add(tree::object()) && enter();
  }
  bool start_array(std::size_t /*size*/) {
    return add(tree::array()) && enter();
  }
  bool end_object() {
    open_.pop_back();
    return true;
  }
  bool end_array() {
    return end_object();
  }

  bool key(const std::string& name) {
    key_ = name;
    const auto [entry, is_new] = open_.back()->emplace(name, nullptr);
    slot_ = &*entry;
    return is_new || refuse("this name is given twice.");
  }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const tree::exception& fault) {
    // The parser's words lie between its error code and the raw bytes that it last read.
    const std::string_view what = fault.what();
    const std::size_t dash = fault.id == 101 ? what.find(" - ") : std::string_view::npos;
    const std::string_view words =
        dash == std::string_view::npos ? "a number is too large" : what.substr(dash + 3);
    error_ = {.place = text({"byte ", start_ + position - 1}),
              .reason = text({"bad JSON: ", words.substr(0, words.find("; last read")), "."})};
    return false;
  }

private:
  static constexpr std::size_t max_depth = 32;
  static constexpr std::size_t max_values = 4'000'000;

  bounded_json(std::uint64_t start, tree& root) noexcept : start_(start), slot_(&root) {}

  bool add(tree value) {
    if (!open_.empty() && open_.back()->is_array()) {
      slot_ = &open_.back()->emplace_back();
    }
    *slot_ = std::move(value);
    return ++values_ <= max_values ||
           refuse(text({"the JSON is past the limit of ", max_values, " values."}));
  }

  bool enter() {
    open_.push_back(slot_);
    return open_.size() <= max_depth ||
           refuse(text({"the JSON is nested deeper than ", max_depth, " levels."}));
  }

  bool refuse(std::string reason) {
    error_ = {.place = text({"key ", quoted{key_.substr(0, 200)}}), .reason = std::move(reason)};
    return false;
  }

  std::uint64_t start_;
  tree* slot_; // where the next value goes, unless an array is open
  std::vector<tree*> open_;
  std::string key_;
  std::size_t values_ = 0;
  std::optional<failure> error_;
};

} // namespace tensorvigil::detail
