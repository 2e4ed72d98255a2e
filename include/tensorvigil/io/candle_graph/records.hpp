#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/core/hints.hpp>

// The records of a candle-graph runtime trace. `varying_axes` and `expected` are our additions,
// which its own reader passes over.
namespace tensorvigil::runtime {

enum class gradient_state : std::uint8_t { present, missing, zero, non_finite };

constexpr std::string_view name_of(gradient_state state) noexcept {
  constexpr const char* names[] = {"present", "missing", "zero", "non_finite"};
  return names[static_cast<int>(state)];
}

} // namespace tensorvigil::runtime

namespace tensorvigil::detail::candle {

inline constexpr std::string_view candle_graph_schemas[] = {
    "candle-graph/runtime/1", "candle-graph/runtime/2", "candle-graph/runtime/3"};

struct run_record {
  std::string schema = {};
  std::optional<std::string> entrypoint = {};
  std::optional<std::string> profile = {};
  std::vector<std::string> cargo_features = {};
  std::vector<std::string> cfg = {};
  std::optional<std::string> analysis_id = {};
  std::optional<std::string> build_id = {};
  std::optional<std::string> phase = {};
};

using maybe_text = std::optional<std::string_view>;

struct tensor_record {
  std::string_view event_id = {}; ///< empty in a live run, where records come in order
  maybe_text static_id = {};
  maybe_text source = {};
  std::optional<std::uint64_t> step = {};
  std::span<const std::int64_t> shape = {};
  std::string_view dtype = {};
  std::string_view device = {};
  bool contiguous = true;
  bool requires_grad = false;
  maybe_text storage_id = {};
  axis_set varying_axes = {};
};

struct operation_record {
  std::string_view event_id = {};
  std::string_view op = {};
  maybe_text static_id = {};
  maybe_text source = {};
  std::span<const std::string_view> inputs = {}; ///< tensors' event ids or storage ids
  maybe_text output = {};
  std::optional<std::uint64_t> step = {};
  std::optional<std::uint64_t> duration_ns = {};
};

struct gradient_record {
  std::string_view event_id = {};
  std::string_view root = {};
  std::string_view key = {};
  runtime::gradient_state state = runtime::gradient_state::present;
  std::optional<std::uint64_t> step = {};
  std::optional<double> norm = {};
  bool expected = false; ///< it is not finite, and a loss scaler accounts for that
};

struct value_record {
  std::string_view event_id = {};
  maybe_text static_id = {};
  maybe_text source = {};
  std::optional<std::uint64_t> step = {};
  double min = 0; ///< of the finite values; 0 if there are none, or they were not measured
  double max = 0;
  double abs_max = 0;
  std::uint64_t nonfinite_count = 0;
  std::uint64_t saturated_count = 0;
  bool expected = false; ///< the non-finite values are meant, as a mask's are
};

struct edge_record {
  std::string_view event_id = {};
  std::string_view from_static_id = {};
  std::string_view to_static_id = {};
  std::uint64_t duration_ns = 0;
  std::optional<std::uint64_t> step = {};
};

/// What a record refers to lasts only as long as the call.
class record_sink {
public:
  virtual ~record_sink() = default;

  /// At any point. A later one replaces an earlier.
  virtual void add(const run_record& record) = 0;
  virtual void add(const tensor_record& record) = 0;
  virtual void add(const operation_record& record) = 0;
  virtual void add(const gradient_record& record) = 0;
  virtual void add(const value_record& record) = 0;
  virtual void add(const edge_record& record) = 0;
};

} // namespace tensorvigil::detail::candle
