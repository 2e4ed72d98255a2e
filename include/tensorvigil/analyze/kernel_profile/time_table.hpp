#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/graph_analysis/signature.hpp>
#include <tensorvigil/analyze/graph_analysis/signature_table.hpp>
#include <tensorvigil/analyze/kernel_profile/op_work.hpp>
#include <tensorvigil/analyze/kernel_profile/series.hpp>
#include <tensorvigil/core/activity.hpp>
#include <tensorvigil/core/finding.hpp>

namespace tensorvigil::detail::kernels {

enum class row_kind : std::uint8_t { op, wait, copy, step };

/// A finding that has been raised.
struct spoken {
  finding_id id = 0;
  severity level = {};

  /// Whether a finding of this severity may be counted as its echo.
  [[nodiscard]] bool covers(severity other) const noexcept {
    return id != 0 && level >= other;
  }
};

/// The calls of an op that read subnormals.
struct subnormal_calls {
  std::string input = {};
  tensorvigil::role role = tensorvigil::role::parameter;
  double share = 0;
  std::optional<double> before = {}; ///< the median until then
  time_histogram times = {};
  double since = 0;        ///< the steps' time before the first
  std::uint64_t round = 0; ///< of the latest
};

struct row {
  row_kind kind = row_kind::op;
  timed_key key = {};
  std::optional<tensorvigil::phase> phase = {};
  bool mixed = false;  ///< it holds what had no room, so its times say nothing of a pace
  bool stated = false; ///< the host told the time of the latest of these steps
  std::optional<std::uint64_t> load = {}; ///< the hash of the work that stands for an op's shapes
  std::optional<op_work> work = {};
  time_histogram times = {};
  std::uint64_t steps = 0; ///< that it occurred in
  series steady = {};
  std::optional<subnormal_calls> subnormals = {};

  streak regressed = {}; ///< against the baseline
  streak slowed = {};    ///< against its own past
  streak far_from_peak = {};
  double slow_since = 0; ///< the steps' time when `slowed` began
  spoken cause = {};     ///< that already speaks of it
};

inline bool is_input(const row& timed) noexcept {
  return timed.kind == row_kind::wait && timed.key.type == name_of(activity_kind::input);
}

inline std::string text_of(const tensor_layout& layout) {
  return text({name_of(layout.type), layout.shape});
}

inline void add_layout(graphs::signature& hash, const tensor_layout& layout) noexcept {
  hash.add(layout.shape.size() << 8U | static_cast<std::size_t>(layout.type));
  for (const std::int64_t extent : layout.shape) {
    hash.add(static_cast<std::uint64_t>(extent));
  }
}

/// A row for each op, wait, copy and kind of step. When there is no room, those of a type share
/// one.
class time_table {
public:
  /// `detailed` is false for tensors that were probed. Weights are then no part of the key, as
  /// they are probed only at the end of the first step. An op with no shapes is told apart by
  /// `load()`, the workload of its step.
  std::size_t op(const op_info& op, phase in, bool detailed, const auto& load) {
    const op_details none;
    const op_details& tensors = op.details != nullptr ? *op.details : none;
    const auto counts = [&](const op_tensor& each) {
      return each.has_layout && (detailed || each.kind != input_kind::weight);
    };
    graphs::signature hash = start(row_kind::op, in).add(op.name).add(op.type).add(op.device);
    for (const auto& side : {tensors.inputs, tensors.outputs}) {
      for (const op_tensor& each : side) {
        counts(each) ? add_layout(hash, each.layout) : void();
      }
      hash.add(std::uint64_t{0});
    }
    const bool shapeless = std::ranges::none_of(tensors.inputs, counts) &&
                           std::ranges::none_of(tensors.outputs, counts);
    const std::uint64_t work = shapeless ? load().hash() : 0;
    hash.add(work);
    const std::size_t index = find(hash, row_kind::op, in, op.type, op.device, [&](timed_key& key) {
      const auto list = [&](std::span<const op_tensor> side) {
        std::string out;
        for (const op_tensor& each : side) {
          out += counts(each) ? text({out.empty() ? "" : ", ", text_of(each.layout)}) : "";
        }
        return out;
      };
      const std::string inputs = list(tensors.inputs);
      key.name = op.name;
      key.shapes = text({inputs, inputs.empty() ? "" : " -> ", list(tensors.outputs)});
      if (shapeless && load().is_known()) {
        key.shapes = text({"(", load().describe(), ")"});
      }
    });
    if (shapeless) {
      rows[index].load = work;
    }
    // What ggml runs between two cuts reads weights that it does not name.
    if (row& own = rows[index]; !own.work && !own.mixed &&
                                (is_shaped(tensors) || is_view(tensors)) && op.type != "layer" &&
                                op.type != "nodes") {
      own.work = work_of(op.type, tensors);
    }
    return index;
  }

  std::size_t wait(const activity_info& wait, phase in) {
    const std::string_view type = name_of(wait.kind);
    const row_kind kind = is_copy(wait.kind) ? row_kind::copy : row_kind::wait;
    return find(start(kind, in).add(wait.name).add(type), kind, in, type, {},
                [&](timed_key& key) { key.name = wait.name; });
  }

  /// `describe()` says what work the hash stands for.
  std::size_t step(std::uint64_t hash, phase in, const auto& describe) {
    return find(start(row_kind::step, in).add(hash), row_kind::step, in, {}, {},
                [&](timed_key& key) { key.name = describe(); });
  }

  [[nodiscard]] std::size_t kinds_of_step() const noexcept {
    return counts_[static_cast<std::size_t>(row_kind::step)];
  }

  std::size_t max_ops = 0;
  baseline saved;
  std::vector<row> rows;

private:
  static constexpr std::size_t max_others = 256; ///< of each other kind, and of shared rows

  static graphs::signature start(row_kind kind, phase in) noexcept {
    return graphs::signature().add(static_cast<unsigned>(kind) << 8U | static_cast<unsigned>(in));
  }

  std::size_t find(graphs::signature hash, row_kind kind, phase in, std::string_view type,
                   std::string_view device, const auto& complete) {
    if (const std::size_t* const known = index_.find(hash.value())) {
      return *known;
    }
    std::size_t& count = counts_[static_cast<std::size_t>(kind)];
    if (count == (kind == row_kind::op ? max_ops : max_others)) {
      return shared_row(kind, type, device);
    }
    ++count;
    row fresh{kind, key_of(kind, type, device), in};
    fresh.key.phase = name_of(in);
    complete(fresh.key);
    if (const auto earlier = saved.find(fresh.key); earlier != saved.end()) {
      fresh.steady.saved = earlier->second;
    }
    return add(hash, std::move(fresh));
  }

  std::size_t shared_row(row_kind kind, std::string_view type, std::string_view device) {
    const auto hash = graphs::signature().add(~static_cast<unsigned>(kind)).add(type).add(device);
    if (const std::size_t* const known = index_.find(hash.value())) {
      return *known;
    }
    constexpr std::string_view others = "(others)";
    if (const std::string_view clock = device.empty() ? device : others;
        shared_ >= max_others && (type != others || device != clock)) {
      return shared_row(kind, others, clock);
    }
    ++shared_;
    row fresh{.kind = kind, .key = key_of(kind, type, device), .mixed = true};
    fresh.key.name = others;
    return add(hash, std::move(fresh));
  }

  static timed_key key_of(row_kind kind, std::string_view type, std::string_view device) {
    constexpr const char* kinds[] = {"op", "wait", "copy", "step"};
    return {.kind = kinds[static_cast<int>(kind)],
            .type = std::string(type),
            .device = std::string(device)};
  }

  std::size_t add(graphs::signature hash, row fresh) {
    rows.push_back(std::move(fresh));
    return index_.find_or_add(hash.value(), rows.size() - 1);
  }

  graphs::signature_table<std::size_t> index_;
  std::size_t counts_[4] = {};
  std::size_t shared_ = 0;
};

} // namespace tensorvigil::detail::kernels
