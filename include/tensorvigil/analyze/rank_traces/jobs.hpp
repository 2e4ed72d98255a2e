#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/rank_check/settings.hpp>
#include <tensorvigil/io/trace_reader.hpp>

namespace tensorvigil {

namespace detail {

/// One rank's run.
struct rank_trace {
  std::uint32_t rank = 0;
  std::vector<trace_segment> segments = {};
};

/// One start of all the ranks.
struct rank_job {
  std::uint32_t world_size = 0;
  std::vector<rank_trace> traces = {};           ///< by rank; some may be missing
  std::map<std::string, std::string> facts = {}; ///< the first of one of its ranks
  bool checked_live = false;                     ///< its ranks were attached
};

} // namespace detail

namespace detail::ranks {

inline constexpr std::uint32_t max_world_size = 1U << 20U;

/// Reads the facts at the start of a run.
class introduction : public trace_listener {
public:
  explicit introduction(const trace_segment& first) {
    line_reader lines(first.path, std::size_t{4} << 10U);
    tracing::parser parser(*this);
    // A fault is left for the reading proper to report.
    for (auto line = lines.next();
         line && !over_ && lines.lines_given() < max_lines && !parser.read(*line, lines);) {
      line = lines.next();
    }
  }

  void on_fact(const fact_event& event) override {
    facts[std::string(event.key)] = event.value;
  }
  void on_collective(const collective_event& event) override {
    attached = attached || event.collective.name == own_collective;
  }
  void on_step(const step_event& event) override {
    over_ = over_ || (!event.run.scope && facts.contains("rank"));
  }

  [[nodiscard]] std::optional<std::string> fact(const char* key) const {
    const auto found = facts.find(key);
    return found == facts.end() ? std::nullopt : std::optional(found->second);
  }

  [[nodiscard]] std::optional<std::uint32_t> count(const char* key) const {
    const std::string digits = fact(key).value_or("");
    const char* const end = digits.data() + digits.size();
    std::uint32_t value = 0;
    const auto read = std::from_chars(digits.data(), end, value);
    const bool sound = read.ec == std::errc() && read.ptr == end && value <= max_world_size;
    return sound ? std::optional(value) : std::nullopt;
  }

  std::map<std::string, std::string> facts;
  bool attached = false;

private:
  static constexpr std::uint64_t max_lines = 10'000;

  bool over_ = false;
};

} // namespace detail::ranks

namespace detail {

/// The jobs among some traces, as they began. A run belongs to one if it gave `run_info` its "rank"
/// and "world_size" in its first 10,000 lines, as `attach` does. Without a "job", each rank's nth
/// run is taken to be of the nth job. `segments` are as `trace_segments` gives them.
inline std::vector<rank_job> rank_jobs(const std::vector<trace_segment>& segments) {
  std::vector<rank_job> jobs;
  std::map<std::tuple<std::string, std::uint32_t, std::uint32_t>, std::size_t> starts;
  std::map<std::tuple<std::string, std::uint32_t, std::size_t>, std::size_t> places;
  for (auto first = segments.begin(); first != segments.end() && first->header;) {
    const auto last = std::find_if(first, segments.end(), [&](const trace_segment& each) {
      return !each.header || each.header->run != first->header->run;
    });
    const detail::ranks::introduction run(*first);
    const std::optional<std::uint32_t> rank = run.count("rank");
    if (const std::uint32_t size = run.count("world_size").value_or(0); rank && *rank < size) {
      const std::string name = run.fact("job").value_or("");
      const auto [place, is_new] =
          places.try_emplace({name, size, starts[{name, size, *rank}]++}, jobs.size());
      if (is_new) {
        jobs.push_back({size, {}, run.facts, run.attached});
      }
      jobs[place->second].traces.push_back({*rank, {first, last}});
    }
    first = last;
  }
  for (rank_job& job : jobs) {
    std::ranges::sort(job.traces, {}, &rank_trace::rank);
  }
  return jobs;
}

} // namespace detail

} // namespace tensorvigil
