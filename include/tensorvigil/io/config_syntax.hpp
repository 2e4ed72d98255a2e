#pragma once

#include <algorithm>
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
#include <tensorvigil/io/json_text.hpp>

namespace tensorvigil::detail {

/// A configuration beyond these is refused before the rest of it is read.
inline constexpr std::size_t max_config_bytes = std::size_t{1} << 20U;

inline constexpr std::size_t max_config_depth = 16;

inline constexpr std::size_t max_config_keys = 256; ///< in one object

using config_tree = nlohmann::ordered_json;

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
class config_tree_builder {
public:
  config_tree_builder(std::string_view source, config_tree& root) : source_(source), root_(&root) {}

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
  bool binary(const config_tree::binary_t& /*value*/) {
    return false; // JSON has none
  }
  bool start_object(std::size_t /*size*/) {
    return open(config_tree::object());
  }
  bool start_array(std::size_t /*size*/) {
    return open(config_tree::array());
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
    return inner.node->size() < max_config_keys ||
           refuse(text({"is past the limit of ", max_config_keys, " keys in one object."}));
  }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const config_tree::exception& fault) {
    const std::string_view before = source_.substr(0, position == 0 ? 0 : position - 1);
    const auto breaks = static_cast<std::size_t>(std::count(before.begin(), before.end(), '\n'));
    error = failure{.place = text({"line ", breaks + 1}),
                    .reason = text({"bad JSON: ", gist(fault.what()), "."})};
    return false;
  }

private:
  struct level {
    config_tree* node;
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

  config_tree& next_slot() {
    if (open_.empty()) {
      return *root_;
    }
    level& inner = open_.back();
    return inner.node->is_array() ? inner.node->emplace_back() : (*inner.node)[inner.key];
  }

  bool add(config_tree value) {
    next_slot() = std::move(value);
    return true;
  }

  bool open(config_tree container) {
    config_tree& slot = next_slot();
    if (open_.size() == max_config_depth) {
      return refuse(text({"is nested deeper than the limit of ", max_config_depth, " levels."}));
    }
    slot = std::move(container);
    open_.push_back({&slot});
    return true;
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
  config_tree* root_;
  std::vector<level> open_;
};

inline failure config_too_large() {
  return {.reason = text({"larger than the limit of ", max_config_bytes, " bytes."})};
}

inline std::optional<failure> parse_config_tree(std::string_view bytes, config_tree& root) {
  if (bytes.size() > max_config_bytes) {
    return config_too_large();
  }
  std::optional<std::string> source = as_utf8(bytes);
  if (!source) {
    return failure{.reason = "not text in UTF-8 or UTF-16. Save it as UTF-8."};
  }
  blank_comments(*source);
  if (source->find_first_not_of(" \t\r\n") == std::string::npos) {
    return failure{.reason = "empty. Write {} for the defaults."};
  }
  config_tree_builder builder(*source, root);
  config_tree::sax_parse(*source, &builder);
  return builder.error;
}

} // namespace tensorvigil::detail
