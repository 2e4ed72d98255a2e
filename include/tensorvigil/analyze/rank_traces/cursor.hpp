#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include <tensorvigil/analyze/rank_check/tally.hpp>
#include <tensorvigil/analyze/rank_traces/collectives.hpp>
#include <tensorvigil/analyze/rank_traces/jobs.hpp>
#include <tensorvigil/io/trace_reader.hpp>

namespace tensorvigil::detail::ranks {

/// Reads one rank's trace a step at a time, so that all can be read side by side.
class cursor final : public trace_listener {
public:
  cursor(const rank_trace& trace, const rank_check& settings, collective_order& order)
      : counts(settings), trace_(trace), order_(order) {
    counts.rank = trace.rank;
  }

  cursor(const cursor&) = delete;
  cursor& operator=(const cursor&) = delete;
  ~cursor() override = default;

  /// Reads to the end of the next step, or of the trace.
  std::optional<failure> advance() {
    at_step_end = false;
    while (!at_step_end && (lines_ || next_ < trace_.segments.size())) {
      if (!lines_) {
        const trace_segment& segment = trace_.segments[next_++];
        if (lines_.emplace(segment.path, block_bytes).failed() && segment.excuse()) {
          lines_.reset();
          continue;
        }
      }
      if (std::optional<failure> failed = reader_.read(*lines_)) {
        return failed;
      }
      if (!at_step_end) {
        lines_.reset();
      }
    }
    return std::nullopt;
  }

  void on_gap(const failure& /*what*/) override {
    after_gap = true;
    counts.times.lap(std::nullopt);
  }

  void on_tensor(const tensor_event& event) override {
    counts.add(event);
    if (!event.run.scope) {
      step = event.run.step;
    }
  }

  void on_scalar(const scalar_event& event) override {
    counts.add(event);
  }

  void on_activity(const activity_event& event) override {
    counts.add(event);
  }

  void on_collective(const collective_event& event) override {
    counts.add(event);
    if (!event.run.scope) {
      order_.add(trace_.rank, event);
      step = event.run.step;
      time = event.run.recorded_at;
    }
  }

  void on_resume(const resume_event& event) override {
    counts.add(event);
  }

  void on_step(const step_event& event) override {
    counts.add(event);
    if (!event.run.scope) {
      step = counts.place.ended_step;
      time = event.run.recorded_at;
    }
    if (!event.run.scope && event.run.phase != phase::evaluation) {
      at_step_end = true;
      reader_.pause();
    }
  }

  [[nodiscard]] bool ended() const noexcept {
    return reader_.ended();
  }

  [[nodiscard]] bool is_being_written() const noexcept {
    return descriptor::is_claimed(trace_.segments.back().path);
  }

  tally counts;
  std::uint64_t step = 0; ///< the latest that was seen
  std::optional<std::uint64_t> time;
  bool at_step_end = false;
  bool after_gap = false;

private:
  static constexpr std::size_t block_bytes = std::size_t{8} << 10U; // thousands may be open

  const rank_trace& trace_;
  collective_order& order_;
  trace_reader reader_{*this};
  std::optional<line_reader> lines_;
  std::size_t next_ = 0;
};

} // namespace tensorvigil::detail::ranks
