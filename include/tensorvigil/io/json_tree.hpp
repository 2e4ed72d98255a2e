#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include <tensorvigil/core/text.hpp>
#include <tensorvigil/io/failure.hpp>
#include <tensorvigil/io/json_text.hpp>

// Whole JSON documents, for every reader that wants a tree. A failure names no file.
namespace tensorvigil::detail {

/// A document beyond these is refused before the rest of it is read.
struct json_limits {
  std::size_t depth = 32;
  std::size_t keys = std::numeric_limits<std::size_t>::max(); ///< in one object
  std::size_t values = std::numeric_limits<std::size_t>::max();
};

/// The start of a user's text, quoted, for a message.
inline std::string excerpt(std::string_view words) {
  std::size_t length = std::min<std::size_t>(words.size(), 60);
  while (length > 0 && length < words.size() &&
         (static_cast<unsigned char>(words[length]) & 0xc0U) == 0x80U) {
    --length; // not within a character
  }
  return text({quoted{words.substr(0, length)}, length < words.size() ? "..." : ""});
}

/// A key as part of a path: bare if it looks like one of ours.
inline std::string key_in_path(std::string_view key) {
  const auto plain = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
  };
  const bool bare = !key.empty() && key.size() <= 60 && std::all_of(key.begin(), key.end(), plain);
  return bare ? std::string(key) : excerpt(key);
}

/// Builds the tree from the parser's events. The parser's own builder lets the last of two equal
/// keys win, has no limits, and tells where the syntax is wrong only by throwing.
template <class Tree>
class tree_builder {
public:
  tree_builder(std::string_view source, std::optional<std::uint64_t> offset, json_limits limits,
               Tree& root)
      : source_(source), offset_(offset), limits_(limits), root_(&root) {}

  std::optional<failure> error;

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
  bool binary(const typename Tree::binary_t& /*value*/) {
    return false; // JSON has none
  }
  bool start_object(std::size_t /*size*/) {
    return open(Tree::object());
  }
  bool start_array(std::size_t /*size*/) {
    return open(Tree::array());
  }
  bool end_object() {
    return close();
  }
  bool end_array() {
    return close();
  }

  bool key(const std::string& name) {
    level& inner = open_.back();
    inner.key = name;
    if (inner.node->contains(name)) {
      return refuse("is given twice. Keep one.");
    }
    return inner.node->size() < limits_.keys ||
           refuse(text({"is past the limit of ", limits_.keys, " keys in one object."}));
  }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const typename Tree::exception& fault) {
    const std::string_view before = source_.substr(0, position == 0 ? 0 : position - 1);
    const auto line = 1 + std::count(before.begin(), before.end(), '\n');
    const std::string_view words = fault.what();
    const bool cut = words.find("unexpected end of input") != std::string_view::npos ||
                     words.find("missing closing quote") != std::string_view::npos;
    error = failure{
        .place = offset_ ? text({"byte ", *offset_ + before.size()}) : text({"line ", line}),
        .reason = cut ? "the JSON is cut off." : text({"bad JSON: ", gist(words), "."})};
    return false;
  }

private:
  struct level {
    Tree* node;
    std::string key = {}; ///< the latest, in an object
  };

  /// The parser's words, without its error code or the raw bytes that it last read.
  static std::string gist(std::string_view what) {
    constexpr auto npos = std::string_view::npos;
    const std::size_t start = what.find(" - ");
    if (start == npos) {
      return "a number is too large";
    }
    what.remove_prefix(start + 3);
    const std::size_t echo = what.find("; last read: ");
    const std::size_t wanted = what.rfind("'; expected ");
    const std::string_view cause = what.substr(0, echo);
    return text({cause, echo == npos || wanted == npos ? "" : what.substr(wanted + 1, 40),
                 cause == "invalid literal"
                     ? " (keys and text take straight double quotes; true, false and null are "
                       "lower case; NaN and Infinity are not numbers; /* needs its */)"
                     : ""});
  }

  Tree& next_slot() {
    if (open_.empty()) {
      return *root_;
    }
    level& inner = open_.back();
    return inner.node->is_array() ? inner.node->emplace_back() : (*inner.node)[inner.key];
  }

  bool add(Tree value) {
    next_slot() = std::move(value);
    return count();
  }

  bool open(Tree container) {
    Tree& slot = next_slot();
    if (open_.size() == limits_.depth) {
      return refuse(text({"is nested deeper than the limit of ", limits_.depth, " levels."}));
    }
    slot = std::move(container);
    const bool allowed = count();
    open_.push_back({&slot});
    return allowed;
  }

  bool count() {
    return ++values_ <= limits_.values ||
           refuse(text({"is past the limit of ", limits_.values, " values."}));
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  bool refuse(std::string reason) {
    std::string path;
    for (const level& outer : open_) {
      path += outer.node->is_array() ? text({"[", outer.node->size() - 1, "]"})
                                     : text({path.empty() ? "" : ".", key_in_path(outer.key)});
    }
    error = failure{.place = path, .reason = std::move(reason)};
    return false;
  }

  std::string_view source_;
  std::optional<std::uint64_t> offset_;
  json_limits limits_;
  Tree* root_;
  std::size_t values_ = 0;
  std::vector<level> open_;
};

/// Strict JSON. With its `offset` in a binary file, a fault is placed by byte and not by line.
template <class Tree>
std::optional<failure> parse_json(std::string_view source, Tree& root, json_limits limits,
                                  std::optional<std::uint64_t> offset = {}) {
  tree_builder<Tree> builder(source, offset, limits, root);
  Tree::sax_parse(source, &builder);
  return builder.error;
}

/// A file that a person may have edited: UTF-16 and comments are fine too.
template <class Tree>
std::optional<failure> parse_json_file(std::string_view bytes, Tree& root, json_limits limits = {},
                                       std::string_view if_empty = "is empty.") {
  std::optional<std::string> source = as_utf8(bytes);
  if (!source) {
    return failure{.reason = "not text in UTF-8 or UTF-16. Save it as UTF-8."};
  }
  blank_comments(*source);
  if (source->find_first_not_of(" \t\r\n") == std::string::npos) {
    return failure{.reason = std::string(if_empty)};
  }
  return parse_json(*source, root, limits);
}

} // namespace tensorvigil::detail
