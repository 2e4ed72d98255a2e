#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <limits>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/collect/flow/frame.hpp>
#include <tensorvigil/collect/flow/judge.hpp>
#include <tensorvigil/collect/flow/layer_order.hpp>
#include <tensorvigil/collect/flow/summary.hpp>
#include <tensorvigil/config/debug_config.hpp>
#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/core/gate.hpp>
#include <tensorvigil/core/grown_to.hpp>

namespace tensorvigil::collect {

/// Records how large each layer's gradients are, one frame for each step that had any.
///
/// Layers are in the order in which an activation or a parameter first named them, which is the
/// model's order even if gradients arrive backwards. Of a site's micro-batches, the last one
/// counts.
struct gradient_flow {
  static constexpr auto kind = policy_kind::collector;
  static constexpr auto group = feature_group::gradient_debugging;
  static constexpr bool per_scope = true;

  static constexpr need needs(role which) noexcept {
    return which == role::gradient ? need::l1_norm : need::nothing;
  }

  std::size_t max_frames = 256; ///< the latest are kept; 0 keeps all
  /// In place of the relative rule, a layer vanishes if its mean magnitude is below this.
  std::optional<double> vanishing_threshold = {};
  /// In place of the relative rule, a layer explodes if its largest magnitude is above this.
  std::optional<double> exploding_threshold = {};

  [[nodiscard]] std::string_view problem() const noexcept {
    for (const std::optional<double>& limit : {vanishing_threshold, exploding_threshold}) {
      if (limit && (!is_finite(*limit) || *limit < 0)) {
        return "gradient_flow: a threshold must be a finite number, 0 or more.";
      }
    }
    return {};
  }

  class state;
};

class gradient_flow::state {
public:
  explicit state(const gradient_flow& settings)
      : max_frames_(settings.max_frames == 0 ? std::numeric_limits<std::size_t>::max()
                                             : settings.max_frames) {
    judges_.fill({settings.vanishing_threshold, settings.exploding_threshold});
  }

  void configure(const debug_config& config) noexcept {
    if (config.max_gradient_history.given()) {
      max_frames_ = config.max_gradient_history;
    }
  }

  [[nodiscard]] const std::deque<gradient_frame>& frames() const noexcept {
    return frames_;
  }

  /// How many frames were recorded, those no longer kept included.
  [[nodiscard]] std::uint64_t total_steps() const noexcept {
    return tally_.total_steps();
  }

  [[nodiscard]] gradient_flow_summary result() const {
    return tally_.summary(order_);
  }

  void on_tensor(const tensor_event& event) {
    const bool gradient = event.site.role == role::gradient;
    if (!event.site.tracked()) {
      if (gradient) {
        tally_.count_untracked();
      }
      return;
    }
    site_entry& entry = detail::grown_to(sites_, event.site.id);
    if (!entry.layer) {
      entry.layer = order_.enrol(event.site);
    }
    const bool measured = event.stats.has(need::moments) && event.unscaled(1.0);
    if (gradient && (measured || event.stats.non_finite.total() != 0)) {
      entry.latest = detail::collecting::gradient_size::of(event);
      phase_ = event.run.phase;
    }
  }

  void on_step(const step_event& event) {
    detail::collecting::layers_in_order layers;
    for (site_entry& entry : sites_) {
      if (entry.latest && entry.layer) {
        layer_gradient_info& layer = layers[order_.place_of(*entry.layer)];
        layer.name = order_[*entry.layer].name;
        entry.latest->add_to(layer);
      }
      entry.latest.reset();
    }
    if (layers.empty()) {
      return;
    }
    // In the steps that a trace left out, the gradients may have drifted to any level.
    if (event.run.recorded_at && !frames_.empty() &&
        event.run.step - frames_.back().step > detail::steps_per_burst) {
      judges_[static_cast<std::size_t>(phase_)].forget();
    }
    judges_[static_cast<std::size_t>(phase_)].judge(layers, order_);
    tally_.count(layers, event);
    frames_.push_back({event.run.step, event.skipped, {}, phase_});
    for (auto& [place, layer] : layers) {
      frames_.back().layers.push_back(std::move(layer));
    }
    if (frames_.size() > max_frames_) {
      frames_.pop_front();
    }
  }

private:
  struct site_entry {
    std::optional<std::size_t> layer;
    std::optional<detail::collecting::gradient_size> latest;
  };

  std::size_t max_frames_;
  std::vector<site_entry> sites_;
  detail::collecting::layer_order order_;
  std::array<detail::collecting::flow_judge, 3> judges_; // by phase
  phase phase_ = phase::training; // of the gradients; a step may end after an evaluation
  detail::collecting::flow_tally tally_;
  std::deque<gradient_frame> frames_;
};

} // namespace tensorvigil::collect
