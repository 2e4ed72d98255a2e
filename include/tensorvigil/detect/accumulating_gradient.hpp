#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/detect/detail/episode.hpp>
#include <tensorvigil/detect/detail/site_map.hpp>

namespace tensorvigil::detect {

/// Finds gradients that are never cleared, so that each step's is the last one's plus a new one.
///
/// Such a sum keeps its direction and grows, by additions that are gradients themselves. An honest
/// gradient may do so too, as a model leaves a plateau. But its changes are then either batch
/// noise, so that each undoes half of the last, or smooth and gathering speed, and seldom in every
/// layer. Micro-batches within a step add up on purpose, and only the last of them is looked at.
struct accumulating_gradient {
  static constexpr auto kind = policy_kind::detector;
  static constexpr auto name = "accumulating_gradient";
  static constexpr auto group = feature_group::gradient_debugging;
  static constexpr bool per_scope = true;

  static constexpr need needs(role which) noexcept {
    return which == role::gradient ? need::sketch : need::nothing;
  }

  class state;
};

class accumulating_gradient::state {
public:
  explicit state(const accumulating_gradient& /*settings*/) noexcept {}

  void on_tensor(const tensor_event& event, reporter& /*report*/) {
    if (event.site.role == role::gradient && detail::usable_in_training(event) &&
        event.stats.sketch) {
      std::optional<sketch>& now = detail::grown_to(sites_, event.site.id).now;
      now = event.stats.sketch;
      now->scale(event.unscaled(1).value_or(0));
    }
  }

  void on_step(const step_event& event, reporter& report) {
    const bool follows = event.run.step == last_step_ + 1 && !event.skipped;
    movement all;
    for (gradient& each : sites_) {
      each.advance(follows, event.skipped);
      each.run.advance(each.latest, event.run.step);
      each.at_start = model_.steps == 0 ? each.latest.before : each.at_start;
      all.merge(each.latest);
      all.changes.merge(each.latest.changes);
    }
    last_step_ = event.run.step;
    model_.advance(all, event.run.step);
    if (all.now > 0) {
      judge(all, report);
      episode_.end_round();
    }
  }

private:
  /// The inner products of a vector and the one before it.
  struct products {
    double before = 0;
    double now = 0;
    double both = 0;

    static products of(const sketch& a, const sketch& b) noexcept {
      return {a.dot(a), b.dot(b), a.dot(b)};
    }

    void merge(const products& other, double sign = 1) noexcept {
      *this = {before + sign * other.before, now + sign * other.now, both + sign * other.both};
    }

    [[nodiscard]] double cosine() const noexcept {
      const bool defined = before > 0 && now > 0 && is_finite(before + now);
      return defined ? both / std::sqrt(before) / std::sqrt(now) : 0;
    }
  };

  /// One step of a gradient, and of its changes.
  struct movement : products {
    products changes;
  };

  /// Consecutive steps that look like additions to one sum.
  struct streak {
    std::uint64_t steps = 0;
    std::uint64_t since = 0;
    double base = 0; // the squared norm before them
    double growth = 0;
    double cosine = 0; // of the last few steps
    products changes;
    bool gathered_speed = false;

    void advance(const movement& step, std::uint64_t number) noexcept {
      if (steps == 0) {
        *this = {.since = number, .base = step.before, .cosine = step.cosine(), .changes = {}};
      } else {
        changes.merge(step.changes);
        gathered_speed =
            gathered_speed || (steps >= 3 && smooth() && changes.now > 1.2 * changes.before);
      }
      // The sum of n unrelated gradients has a cosine of sqrt(n / (n + 1)) with the next sum.
      const double added = step.before + step.now - 2 * step.both;
      const bool adds =
          added > (steps == 0 ? 0.25 : 0.04) * base && step.cosine() > (steps < 3 ? 0.3 : 0.7);
      cosine = std::lerp(cosine, step.cosine(), 0.5);
      growth = adds ? std::sqrt(step.now / base) : 0;
      steps = adds ? steps + 1 : 0;
    }

    [[nodiscard]] bool lasted(std::uint64_t length, double least_growth) const noexcept {
      const bool steady = !gathered_speed && changes.now < 1.1 * changes.before;
      return steps >= length && growth > least_growth && cosine > 0.85 && steady &&
             changes.cosine() > -0.1;
    }

    [[nodiscard]] bool smooth() const noexcept {
      return changes.cosine() > 0.7;
    }
  };

  struct gradient {
    std::optional<sketch> now;
    std::optional<sketch> before;
    sketch change;
    movement latest;
    streak run;
    double at_start = 0; // the squared norm before the model's streak

    void advance(bool follows, bool skipped) noexcept {
      latest = {};
      if (follows && now && before) {
        sketch next = *before;
        next.scale(-1);
        next.merge(*now);
        latest = {products::of(*before, *now), products::of(change, next)};
        change = next;
      }
      before = skipped ? std::nullopt : now;
      now.reset();
    }
  };

  /// Either the whole model's gradient adds up, or one site's does for longer while the rest do
  /// not.
  void judge(const products& all, reporter& report) {
    if (model_.lasted(4, 2) && share_that_grew() >= (model_.smooth() ? 1 : 0.6)) {
      const auto largest =
          std::max_element(sites_.begin(), sites_.end(), [](const gradient& a, const gradient& b) {
            return a.latest.now < b.latest.now;
          });
      episode_.flag(report, report.site_of(static_cast<site_id>(largest - sites_.begin())),
                    severity::high, [&] { return write_up(model_, true); });
      return;
    }
    for (site_id id = 0; id < sites_.size(); ++id) {
      const streak& run = sites_[id].run;
      products rest = all;
      rest.merge(sites_[id].latest, -1);
      if (run.lasted(30, 4) && run.changes.cosine() < 0.5 &&
          run.changes.now < 4 * static_cast<double>(run.steps) * run.base && rest.now > 0 &&
          rest.cosine() < 0.5) {
        episode_.flag(report, report.site_of(id), severity::high,
                      [&] { return write_up(run, false); });
      }
    }
  }

  [[nodiscard]] double share_that_grew() const noexcept {
    double grew = 0;
    double total = 0;
    for (const gradient& each : sites_) {
      total += each.latest.now > 0 ? 1 : 0;
      grew += each.latest.now > 1.5 * each.at_start ? 1 : 0;
    }
    return grew / total;
  }

  TENSORVIGIL_COLD static finding write_up(const streak& run, bool whole_model) {
    finding found{.kind = "accumulating_gradient"};
    found.message = detail::text({whole_model ? "and the other gradients have" : "has",
                                  " been adding up since step ", run.since, ": in ", run.steps,
                                  " steps the norm grew ", detail::about(run.growth),
                                  " times, and each kept the last one's direction (cosine ",
                                  detail::about(run.cosine), ")."});
    found.advice = "Clear the gradients after each update. If these are micro-batches, call "
                   "end_step only at the update.";
    found.add_evidence("growth", run.growth);
    found.add_evidence("cosine", run.cosine);
    found.add_evidence("since_step", static_cast<double>(run.since));
    return found;
  }

  std::vector<gradient> sites_;
  streak model_;
  std::uint64_t last_step_ = 0;
  detail::episode episode_{"non_finite|exploding_gradient|divergence", 200};
};

} // namespace tensorvigil::detect
