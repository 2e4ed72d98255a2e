#pragma once

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <system_error>
#include <tuple>
#include <vector>

#include <tensorvigil/io/json_cursor.hpp>
#include <tensorvigil/io/line_reader.hpp>
#include <tensorvigil/io/trace/decode.hpp>
#include <tensorvigil/io/trace/format.hpp>

namespace tensorvigil {

namespace detail {

/// One file of a trace.
struct trace_segment {
  std::string path;
  /// Empty if the file does not begin with one, or cannot be looked into without using it up.
  std::optional<trace_header> header;
  bool has_kin = false; ///< another file of the same trace has a header

  /// Why it is better passed over than refused: a crash tore its header, or a rotation has just
  /// deleted it.
  [[nodiscard]] std::optional<failure> excuse() const {
    std::error_code error;
    if (has_kin && !std::filesystem::exists(path, error)) {
      return failure{path, "", "was rotated away before it could be read."};
    }
    return has_kin && !header
               ? std::optional(failure{path, "", "has no trace header, and is left out."})
               : std::nullopt;
  }
};

} // namespace detail

namespace detail::tracing {

inline std::optional<trace_header> peek_header(const std::string& path) {
  std::error_code absent;
  if (!std::filesystem::is_regular_file(path, absent)) {
    return std::nullopt;
  }
  line_reader lines(path);
  const std::string_view first = lines.next().value_or("");
  trace_header header;
  json_cursor json(first);
  json.object([&](std::string_view key) {
    if (!decode(key, json, header)) {
      json.skip();
    }
  });
  return !json.failed() && peek_text(first, "kind") == "header" ? std::optional(header)
                                                                : std::nullopt;
}

/// Finds the files that restarts and rotations made. Each folder is listed once, as it may hold the
/// traces of thousands of ranks.
class families {
public:
  /// `path`, and those beside it. The empty ones are left out, and so is a missing `path`, unless
  /// there is nothing else.
  std::vector<std::string> of(const std::string& path) {
    namespace fs = std::filesystem;
    const fs::path folder = fs::path(path).parent_path();
    const auto [before, after] = segment_affixes(fs::path(path).filename().string());
    const std::set<std::string>& names = names_in(folder);
    std::vector<std::string> family;
    std::error_code error;
    for (auto name = names.lower_bound(before); name != names.end() && name->starts_with(before);
         ++name) {
      const std::size_t digits_end =
          std::min(name->find_first_not_of("0123456789", before.size()), name->size());
      const fs::path file = folder / *name;
      if (digits_end > before.size() && name->substr(digits_end) == after &&
          fs::is_regular_file(file, error) && fs::file_size(file, error) != 0) {
        family.push_back(file.string());
      }
    }
    if (family.empty() || (fs::exists(path, error) && !fs::is_empty(path, error))) {
      family.push_back(path);
    }
    return family;
  }

private:
  const std::set<std::string>& names_in(const std::filesystem::path& folder) {
    const auto [known, is_new] = folders_.try_emplace(folder.string());
    if (is_new) {
      std::error_code error;
      for (std::filesystem::directory_iterator entry(folder.empty() ? "." : folder, error), end;
           entry != end; entry.increment(error)) {
        known->second.insert(entry->path().filename().string());
      }
    }
    return known->second;
  }

  std::map<std::string, std::set<std::string>> folders_;
};

} // namespace detail::tracing

namespace detail {

/// The files of some traces, each once: run by run as they began, and then by segment. Any without
/// a header come last.
inline std::vector<trace_segment> trace_segments(const std::vector<std::string>& paths) {
  std::vector<trace_segment> segments;
  detail::tracing::families relatives;
  for (const std::string& given : paths) {
    std::vector<trace_segment> family;
    std::size_t headers = 0;
    for (const std::string& path : relatives.of(given)) {
      family.push_back({path, detail::tracing::peek_header(path)});
      headers += family.back().header ? 1U : 0U;
    }
    for (trace_segment& segment : family) {
      segment.has_kin = headers > (segment.header ? 1U : 0U);
      segments.push_back(std::move(segment));
    }
  }
  const auto order = [](const trace_segment& segment) {
    static const trace_header none;
    const trace_header& header = segment.header ? *segment.header : none;
    return std::tuple(!segment.header, header.began, std::string_view(header.run), header.segment);
  };
  std::ranges::sort(segments, {}, [&](const trace_segment& each) {
    return std::pair(order(each), std::string_view(each.path));
  });
  const auto repeats =
      std::unique(segments.begin(), segments.end(), [&](const auto& a, const auto& b) {
        return a.header ? order(a) == order(b) : a.path == b.path;
      });
  segments.erase(repeats, segments.end());
  return segments;
}

} // namespace detail

} // namespace tensorvigil
