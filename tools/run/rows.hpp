#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include <tensorvigil/core/activity.hpp>
#include <tensorvigil/core/command.hpp>
#include <tensorvigil/core/histogram.hpp>
#include <tensorvigil/core/site.hpp>

// A run as plain figures, whichever format it came in. The report and the exports are made from
// these. What a row refers to lasts only as long as the call, and its text may be any bytes.
namespace tensorvigil::tool {

/// Steps may leave gaps, repeat after a restart, begin anew in each request, and come in any order.
struct moment {
  std::uint32_t run = 0;     ///< counts the starts of the program, from 0
  std::uint64_t request = 0; ///< 0 for the pipeline's own probes
  std::string_view scope;    ///< a request's id
  std::optional<std::uint64_t> step;
  tensorvigil::phase phase = tensorvigil::phase::training;
  /// In nanoseconds since 1970. An op, an edge and a step have the time of their end; other rows
  /// have the latest such time before them. A candle-graph trace has none.
  std::optional<std::uint64_t> time;
  bool of_a_rank = false; ///< the run goes on beside others
};

/// What was not measured is empty. Figures cover the finite values, without the loss scale.
struct tensor_row {
  std::string_view name = {};
  tensorvigil::role role = tensorvigil::role::activation;
  std::string_view dtype = {}; ///< empty if not known
  std::optional<std::span<const std::int64_t>> shape = {};
  std::optional<std::uint64_t> count = {};
  std::optional<std::uint64_t> non_finite = {}; ///< NaNs and infinities
  bool expected = false; ///< all of those are meant: a mask, or under a loss scaler
  std::optional<std::uint64_t> zeros = {};
  std::optional<double> min = {};
  std::optional<double> max = {};
  std::optional<double> abs_max = {};
  std::optional<double> mean = {};
  std::optional<double> stddev = {};
  std::optional<double> l2_norm = {};
  const histogram* distribution = nullptr;
  double distribution_scale = 1; ///< the positive factor that takes the loss scale out of its edges
  bool intermediate = false;     ///< it lies inside a layer, and is no parameter's gradient
};

struct scalar_row {
  std::string_view name;
  scalar_kind kind = scalar_kind::custom;
  double value = 0; ///< may be NaN or infinite
};

/// An op is named as the tensor that it makes. Its inputs name tensors, or other ops.
struct op_row {
  std::string_view name;
  std::string_view type;
  std::span<const std::string_view> inputs;
  std::optional<std::uint64_t> nanoseconds;
  std::string_view device = {}; ///< whose clock timed it
};

struct edge_row {
  std::string_view from;
  std::string_view to;
  std::uint64_t nanoseconds = 0;
};

class row_sink {
public:
  virtual ~row_sink() = default;

  virtual void add(const moment& when, const tensor_row& row) = 0;
  virtual void add(const moment& when, const scalar_row& row) = 0;
  virtual void add(const moment& when, const op_row& row) = 0;
  virtual void add(const moment& when, const edge_row& row) = 0;
  /// A candle-graph trace has none of the rest.
  virtual void add_activity(const moment& /*when*/, const activity_info& /*done*/) {}
  virtual void enter_collective(const moment& /*when*/, const collective_info& /*next*/) {}
  virtual void end_step(const moment& when, bool skipped) = 0;
};

} // namespace tensorvigil::tool
