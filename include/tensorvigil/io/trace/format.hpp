#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/core/channel.hpp>
#include <tensorvigil/core/non_finite_counts.hpp>
#include <tensorvigil/core/text.hpp>
#include <tensorvigil/os/path.hpp>

// What the writer and the reader of traces agree on. docs/traces.md describes the format.
namespace tensorvigil {

inline constexpr std::string_view trace_schema = "tensorvigil/trace/1";

/// The first line of a segment.
struct trace_header {
  std::string run = {}; ///< the same in all the segments of one start of a program
  std::uint64_t segment = 1;
  std::uint64_t began = 0; ///< in microseconds since 1970
  double sampling_rate = 1;
  bool statistics_only = false;
  std::vector<std::string> detectors = {};
};

namespace detail::tracing {

struct non_finite_kind {
  std::string_view key;
  expect flag;
  occurrences non_finite_counts::* counts;
};

inline constexpr non_finite_kind non_finite_kinds[] = {
    {"nan", expect::nan, &non_finite_counts::nan},
    {"+inf", expect::positive_infinity, &non_finite_counts::positive_infinity},
    {"-inf", expect::negative_infinity, &non_finite_counts::negative_infinity}};

struct channel_column {
  std::string_view key;
  std::uint64_t channel_counts::* member;
};

inline constexpr channel_column channel_columns[] = {{"non_finite", &channel_counts::non_finite},
                                                     {"zero", &channel_counts::zero},
                                                     {"low", &channel_counts::low},
                                                     {"high", &channel_counts::high}};

/// What stands before and after the number in the names of a trace's later files.
inline std::pair<std::string, std::string> segment_affixes(std::string_view path) {
  const std::size_t name = file_name_start(path);
  const std::size_t dot = path.rfind('.');
  const std::size_t stem_end = dot != std::string_view::npos && dot > name ? dot : path.size();
  return {text({path.substr(0, stem_end), ".segment-"}), std::string(path.substr(stem_end))};
}

/// "run.jsonl", "run.segment-2.jsonl" and so on.
inline std::string segment_path(std::string_view path, std::uint64_t number) {
  const auto [before, after] = segment_affixes(path);
  return number == 1 ? std::string(path) : text({before, number, after});
}

} // namespace detail::tracing

} // namespace tensorvigil
