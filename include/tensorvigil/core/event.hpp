#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <tensorvigil/core/activity.hpp>
#include <tensorvigil/core/allocation.hpp>
#include <tensorvigil/core/command.hpp>
#include <tensorvigil/core/finding.hpp>
#include <tensorvigil/core/float_format.hpp>
#include <tensorvigil/core/hints.hpp>
#include <tensorvigil/core/privacy.hpp>
#include <tensorvigil/core/site.hpp>
#include <tensorvigil/core/statistics.hpp>
#include <tensorvigil/core/view.hpp>

// What detectors and collectors see. No event holds a tensor's values, and what one refers to lasts
// only as long as the handler runs.
namespace tensorvigil {

/// Where a run, or one request, stands.
struct run_state {
  std::optional<std::string> scope = {}; ///< a request's id; empty for the pipeline's own probes
  std::uint64_t step = 0;
  tensorvigil::phase phase = tensorvigil::phase::training;
  std::optional<double> learning_rate = {};
  std::optional<double> loss_scale = {};
  bool clipped = false;         ///< in this step
  bool sampled = true;          ///< this step gets the costly statistics
  bool statistics_only = false; ///< as in `limits`
  std::uint64_t request = 0;    ///< numbers the requests from 1, as their ids may repeat
  bool watched = true;          ///< false for a request that `watch_one_in` passes over
  std::optional<std::uint64_t> recorded_at = {}; ///< in a replay, in nanoseconds since 1970
};

struct tensor_event {
  tensorvigil::site site;
  const run_state& run;
  const tensor_layout& layout;
  const tensorvigil::hints& hints;
  const statistics& stats;
  bool contiguous = true;
  std::string_view device = {};      ///< empty for the host
  std::string_view note = {};        ///< the engine's explanation of its non-finite values
  const root_cause* cause = nullptr; ///< of those, or of an infinity that its op absorbed

  /// Whether it has non-finite values that are not meant, or its op absorbed one.
  [[nodiscard]] bool faulty() const noexcept {
    return stats.non_finite.without(hints.expected).total() != 0 ||
           (cause != nullptr && cause->mechanism == mechanism::absorbed_infinity);
  }

  /// A magnitude of this tensor without the loss scale. Empty if the scale cannot be divided out.
  [[nodiscard]] std::optional<double> unscaled(std::optional<double> magnitude) const noexcept {
    if (!magnitude || site.role != role::gradient || hints.unscaled || !run.loss_scale) {
      return shown(magnitude);
    }
    if (!is_finite(*run.loss_scale) || *run.loss_scale <= 0) {
      return std::nullopt;
    }
    return shown(*magnitude / *run.loss_scale);
  }

  /// The norm of a tensor with one outlier is that outlier, so privacy blurs even magnitudes.
  [[nodiscard]] std::optional<double> shown(std::optional<double> figure) const noexcept {
    return run.statistics_only ? blurred(figure, 4) : figure;
  }
};

struct scalar_event {
  tensorvigil::site site;
  const run_state& run;
  scalar_kind kind;
  double value;
  expect expected;
};

/// `run.step` is the step that is ending.
struct step_event {
  const run_state& run;
  bool skipped;
};

struct resume_event {
  const run_state& run;
};

struct op_event {
  const run_state& run;
  const op_info& op;
};

struct edge_event {
  const run_state& run;
  const edge_info& edge;
};

struct activity_event {
  const run_state& run;
  const activity_info& activity;
};

/// An activity of the kind `collective` follows, once the rank has come through.
struct collective_event {
  const run_state& run;
  const collective_info& collective;
};

/// It may come from within an allocator, and so from within an action. No trace records it.
struct allocation_event {
  const run_state& run;
  const allocation_info& allocation;
};

/// No trace records it.
struct capacity_event {
  const run_state& run;
  const capacity_info& capacity;
};

/// A call of `record`. To look into the result, include core/analysis.hpp.
struct analysis_event {
  const run_state& run;
  const analysis& result;
  std::uint64_t rows_left_out = 0; ///< in a replay, those that the trace had no room for
  std::uint64_t findings_left_out = 0;
};

/// A tensor that could not be read, and so was not checked.
struct skip_event {
  tensorvigil::site site;
  const run_state& run;
  view_error reason;
};

/// A call of `run_info`.
struct fact_event {
  std::string_view key;
  std::string_view value;
};

/// The pipeline has been made.
struct begin_event {
  const run_state& run;
  std::span<const std::string_view> detectors; ///< those that are on and have a name
};

/// A request, or the pipeline itself, is being destroyed.
struct end_event {
  const run_state& run;
  std::span<const finding> findings; ///< of the pipeline, with all their echoes; none for a request
};

} // namespace tensorvigil
