#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include <tensorvigil/collect/flow/frame.hpp>
#include <tensorvigil/collect/flow/layer_order.hpp>
#include <tensorvigil/core/grown_to.hpp>

namespace tensorvigil::detail::collecting {

using layers_in_order = std::map<layer_order::place, layer_gradient_info>;

/// Sets the intensity and the flags of each layer, in one phase's frames as they come.
///
/// Unless fixed limits are given, it compares only norms with norms, so multiplying the loss by a
/// constant changes nothing.
class flow_judge {
public:
  flow_judge() = default;
  flow_judge(std::optional<double> vanishing, std::optional<double> exploding) noexcept
      : vanishing_limit_(vanishing), exploding_limit_(exploding) {}

  void forget() noexcept {
    history_.clear();
  }

  void judge(layers_in_order& layers, const layer_order& order) {
    const levels frame = measure(layers);
    for (auto& [place, layer] : layers) {
      history& past = history_[place.second];
      layer.flow_intensity = share_of(layer.grad_norm, frame.largest);
      if (layer.non_finite_count != 0 || !is_finite(layer.grad_norm)) {
        layer.is_exploding = true;
        continue;
      }
      if (layer.finite_count == 0) {
        continue;
      }
      const double norm = layer.grad_norm;
      // A layer that starts near zero may catch up with the others.
      const double usual = std::max(past.usual, frame.usual / 2);
      const bool burst = (usual > 0 && norm > burst_factor * usual) || norm > frame.sound;
      const bool faint = norm > 0 && norm < faint_share * std::min(frame.sound, frame.reference());
      const bool collapsed = norm <= collapse_share * past.recent;
      past.learn(std::min(norm, frame.sound), burst, collapsed);
      // A bias before a normalisation or a softmax has no gradient but for rounding.
      const bool vanishing = order[place.second].has_weights &&
                             ((faint && !past.waking()) || past.collapsed_for >= patience);
      layer.is_exploding = exploding_limit_ ? layer.max_abs_grad > *exploding_limit_ : burst;
      layer.is_vanishing = vanishing_limit_ && layer.mean_abs_grad
                               ? *layer.mean_abs_grad < *vanishing_limit_
                               : vanishing;
    }
  }

private:
  static constexpr double burst_factor = 30;
  static constexpr double outlier_factor = 1e4;
  static constexpr double peer_factor = 1e3;
  static constexpr double faint_share = 1e-5;
  static constexpr double collapse_share = 1e-6;
  /// Behind a layer that is initialised to zero, gradients are zero for a step or two.
  static constexpr std::uint64_t patience = 3;

  struct history {
    double usual = 0;  ///< rises slowly and sinks more slowly still
    double recent = 0; ///< sinks as fast as a run can converge
    std::uint64_t collapsed_for = 0;
    std::uint64_t frames = 0;
    bool began_at_zero = false;

    /// Such a gradient then grows from nothing, as slowly as the learning rate warms up.
    [[nodiscard]] bool waking() const noexcept {
      return began_at_zero && frames <= 100;
    }

    void learn(double norm, bool burst, bool collapsed) noexcept {
      began_at_zero = frames == 0 ? norm == 0 : began_at_zero;
      ++frames;
      usual = usual == 0 ? norm : std::clamp(norm, 0.999 * usual, 1.05 * usual);
      collapsed_for = collapsed ? collapsed_for + 1 : 0;
      if (!burst && !collapsed) {
        recent = std::max(norm, 0.9 * recent);
      }
    }
  };

  struct levels {
    double largest = 0;
    double sound = 0; ///< the largest norm, but for a lone outlier
    double usual = 0; ///< the largest of the usual levels

    /// So that one layer's explosion does not make the others look faint.
    [[nodiscard]] double reference() const noexcept {
      return usual > 0 ? usual : sound;
    }
  };

  levels measure(const layers_in_order& layers) {
    levels frame;
    std::vector<double> norms;
    for (const auto& [place, layer] : layers) {
      frame.usual = std::max(frame.usual, grown_to(history_, place.second).usual);
      frame.largest = std::max(frame.largest, layer.grad_norm);
      norms.push_back(layer.grad_norm);
    }
    frame.sound = frame.largest;
    // If the outlier is the output layer, it is the others that have vanished.
    if (norms.size() >= 3 && norms.back() != frame.largest) {
      std::sort(norms.begin(), norms.end());
      const double second = norms[norms.size() - 2];
      if (frame.largest > outlier_factor * second && second < peer_factor * norms.front()) {
        frame.sound = second;
      }
    }
    return frame;
  }

  std::optional<double> vanishing_limit_;
  std::optional<double> exploding_limit_;
  std::vector<history> history_; // by layer
};

} // namespace tensorvigil::detail::collecting
