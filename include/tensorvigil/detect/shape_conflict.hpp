#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/detect/detail/episode.hpp>
#include <tensorvigil/detect/detail/site_map.hpp>

namespace tensorvigil::detect {

/// Finds a site whose dtype, rank or fixed axis changes.
///
/// Every axis of a parameter and of its gradient is fixed. Of an activation only the channel axis
/// is, as batches and sequences vary. Without a hint that is the last one, once it has held for a
/// while, unless it takes a length that another axis has just taken, as attention scores do.
/// A probe that lists its `varying_axes` has all the others fixed.
struct shape_conflict {
  static constexpr auto kind = policy_kind::detector;
  static constexpr auto name = "shape_conflict";
  static constexpr auto group = feature_group::tensor_inspection;
  static constexpr need needs = need::nothing;

  class state;
};

class shape_conflict::state {
public:
  explicit state(const shape_conflict& /*settings*/) noexcept {}

  void on_tensor(const tensor_event& event, reporter& report) {
    if (!event.site.tracked() || event.stats.count == 0) {
      return;
    }
    bool& is_parameter = parameters_.at(event.site, event.site.name).is_parameter;
    is_parameter = is_parameter || event.site.role == role::parameter;
    form& known = forms_[event];
    if (known.probes != 0 && known.layout != event.layout &&
        conflicts(known, event, is_parameter && event.site.role != role::activation)) {
      episode_.flag(report, event.site, severity::high, [&] { return write_up(known, event); });
    }
    known.since = known.probes == 0 || known.layout != event.layout ? event.run.step : known.since;
    known.layout = event.layout;
    ++known.probes;
  }

  void on_step(const step_event& /*event*/, reporter& /*report*/) noexcept {
    episode_.end_round();
  }

private:
  static constexpr std::uint64_t probes_to_settle = 8;

  struct name_entry {
    bool is_parameter = false;
  };

  struct form {
    tensor_layout layout;
    std::uint64_t probes = 0;
    std::uint64_t since = 0;
    bool last_axis_varies = false;
  };

  bool conflicts(form& known, const tensor_event& event, bool is_parameter) noexcept {
    const axes& before = known.layout.shape;
    const axes& now = event.layout.shape;
    if (known.layout.type != event.layout.type || before.size() != now.size()) {
      return known.layout.type != event.layout.type || !all_vary(event);
    }
    if (!event.hints.varying_axes.empty()) {
      return differ_in_a_fixed_axis(before, now, event.hints.varying_axes);
    }
    if (is_parameter) {
      return true;
    }
    const auto rank = static_cast<int>(now.size());
    const int hinted = event.hints.channel_axis.value_or(-1);
    const auto channel = static_cast<std::size_t>(hinted < 0 ? hinted + rank : hinted);
    for (std::size_t axis = 0; axis < now.size(); ++axis) {
      if (axis != channel && before[axis] != now[axis]) {
        note_length(now[axis]);
      }
    }
    if (channel >= now.size() || before[channel] == now[channel]) {
      return false;
    }
    if (event.hints.channel_axis) {
      return true;
    }
    // A vector may be one value for each sample, and integers may be tokens.
    known.last_axis_varies =
        known.last_axis_varies || known.probes < probes_to_settle || rank == 1 ||
        !is_floating(event.layout.type) ||
        std::find(lengths_.begin(), lengths_.end(), now[channel]) != lengths_.end();
    if (known.last_axis_varies) {
      note_length(now[channel]);
    }
    return !known.last_axis_varies;
  }

  /// The rank may then change too.
  static bool all_vary(const tensor_event& event) noexcept {
    const std::size_t rank = event.layout.shape.size();
    bool all = !event.hints.varying_axes.empty();
    for (std::size_t axis = 0; axis < rank; ++axis) {
      all = all && event.hints.varying_axes.contains(axis, rank);
    }
    return all;
  }

  bool differ_in_a_fixed_axis(const axes& before, const axes& now, axis_set varying) noexcept {
    bool differ = false;
    for (std::size_t axis = 0; axis < now.size(); ++axis) {
      if (before[axis] != now[axis] && varying.contains(axis, now.size())) {
        note_length(now[axis]);
      } else {
        differ = differ || before[axis] != now[axis];
      }
    }
    return differ;
  }

  void note_length(std::int64_t length) noexcept {
    if (std::find(lengths_.begin(), lengths_.end(), length) == lengths_.end()) {
      lengths_[noted_++ % lengths_.size()] = length;
    }
  }

  TENSORVIGIL_COLD static finding write_up(const form& known, const tensor_event& event) {
    finding found{.kind = "shape_conflict"};
    found.message = detail::text({"is ", name_of(event.layout.type), " ", event.layout.shape,
                                  ", but was ", name_of(known.layout.type), " ", known.layout.shape,
                                  " from step ", known.since, "."});
    found.advice =
        known.layout.type != event.layout.type
            ? "Look for a cast or a promotion before this probe, or two tensors with one name."
            : "Look for a transpose, reshape or broadcast before this probe, or two tensors with "
              "one name. If this axis may vary, list it in the probe's .varying_axes.";
    found.add_evidence("since_step", static_cast<double>(known.since));
    return found;
  }

  detail::site_map<form> forms_;
  detail::name_map<name_entry> parameters_;
  std::array<std::int64_t, 4> lengths_ = {}; // the latest that varying axes took
  std::size_t noted_ = 0;
  detail::episode episode_{"", 20};
};

} // namespace tensorvigil::detect
