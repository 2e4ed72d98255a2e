#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <tensorvigil/analyze/kernel_profile/time_table.hpp>
#include <tensorvigil/core/event.hpp>
#include <tensorvigil/core/name_table.hpp>

namespace tensorvigil::detail::kernels {

/// Knows which tensors hold subnormals, and keeps apart the times of the ops that read them.
class subnormal_watch {
public:
  /// f16 and fp8 are computed in a wider type, where all their values are normal.
  void on_tensor(const tensor_event& event) {
    const statistics& stats = event.stats;
    const dtype type = event.layout.type;
    if (!stats.has(need::subnormals) || event.site.role == role::gradient ||
        (type != dtype::f32 && type != dtype::f64 && type != dtype::bf16)) {
      return;
    }
    if (stats.count >= least_count && 100 * stats.subnormals >= stats.count) {
      if (source* const kept = sources_.find_or_add(event.site.name)) {
        *kept = {event.site.role,
                 static_cast<double>(stats.subnormals) / static_cast<double>(stats.count)};
      }
      if (std::string* const weight = event.site.role == role::parameter
                                          ? layers_.find_or_add(layer_of(event.site.name))
                                          : nullptr) {
        *weight = event.site.name;
      }
    } else if (source* const kept =
                   sources_.entries.empty() ? nullptr : sources_.find(event.site.name);
               kept != nullptr && kept->role == event.site.role) {
      kept->share = 0;
    }
  }

  /// Before the call is added to `own.times`. An op reads its inputs, what they are views of, and
  /// the weights of the layer that it is named after.
  void on_op(const op_info& op, row& own, std::uint64_t round, double steps_time) {
    if (sources_.entries.empty() || own.mixed) {
      return;
    }
    source worst;
    std::string_view input;
    const auto consider = [&](std::string_view name) {
      if (const source* const found = sources_.find(name); found && found->share > worst.share) {
        worst = *found;
        input = name;
      }
    };
    for (const std::string_view name : op.inputs) {
      const std::string* const viewed = views_.find(name);
      consider(viewed != nullptr && !viewed->empty() ? *viewed : name);
    }
    if (own.work && own.work->view) {
      if (std::string* const viewed = views_.find_or_add(op.name)) {
        *viewed = std::string(input);
      }
      return;
    }
    if (const std::string* const weight = layers_.find(op.name)) {
      consider(*weight);
    }
    if (worst.share == 0) {
      return;
    }
    subnormal_calls& calls = own.subnormals ? *own.subnormals : own.subnormals.emplace();
    if (calls.times.count() == 0 && own.times.count() >= series::least_samples) {
      calls.before = own.times.median();
    }
    calls.since = calls.times.count() == 0 ? steps_time : calls.since;
    calls.input = input;
    calls.role = worst.role;
    calls.share = worst.share;
    calls.round = round;
    calls.times.add(op.nanoseconds.value_or(0));
  }

private:
  static constexpr std::uint64_t least_count = 256;

  struct source {
    tensorvigil::role role = tensorvigil::role::parameter;
    double share = 0;
  };

  name_table<source> sources_;
  name_table<std::string> layers_; // these two hold the names of sources
  name_table<std::string> views_;
};

/// What an op takes without subnormals, and where that was seen.
struct clean_time {
  double nanoseconds;
  const char* where;
};

/// `own` has read subnormals.
inline std::optional<clean_time> clean_time_of(const row& own, const time_table& table) {
  if (own.subnormals && own.subnormals->before) {
    return clean_time{*own.subnormals->before, "before them"};
  }
  for (const row& other : table.rows) {
    if (!other.subnormals && !own.key.shapes.empty() && other.key.shapes == own.key.shapes &&
        other.key.type == own.key.type && other.key.device == own.key.device && other.work &&
        own.work && other.work->bytes == own.work->bytes &&
        other.times.count() >= series::least_samples) {
      return clean_time{other.times.median(), "for a similar op without them"};
    }
  }
  return own.steady.saved ? std::optional(clean_time{own.steady.saved->median, "in the baseline"})
                          : std::nullopt;
}

} // namespace tensorvigil::detail::kernels
