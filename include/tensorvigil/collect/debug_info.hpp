#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/collect/flow/layer_order.hpp>
#include <tensorvigil/collect/info/anomaly_log.hpp>
#include <tensorvigil/collect/info/gradient_history.hpp>
#include <tensorvigil/collect/info/health.hpp>
#include <tensorvigil/collect/info/process_meter.hpp>
#include <tensorvigil/collect/info/records.hpp>
#include <tensorvigil/collect/info/site_history.hpp>
#include <tensorvigil/config/debug_config.hpp>
#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/core/grown_to.hpp>
#include <tensorvigil/os/process.hpp>

namespace tensorvigil::collect {

/// Keeps a bounded history of a run and of its requests, and makes an `info::debug_info` of it.
struct debug_info {
  static constexpr auto kind = policy_kind::collector;
  static constexpr auto group = feature_group::tensor_inspection;
  static constexpr need needs = need::everything;

  std::size_t max_snapshots = 8;          ///< for each site and phase
  std::size_t max_gradient_history = 100; ///< steps, for each phase
  std::size_t max_anomalies = 256;
  std::size_t window = 100; ///< the steps over which units and health are judged

  [[nodiscard]] std::string_view problem() const noexcept {
    return max_snapshots == 0 || max_gradient_history == 0 || window < 2
               ? "debug_info: max_snapshots and max_gradient_history must be at least 1, and "
                 "window at least 2."
               : "";
  }

  class state;
};

class debug_info::state {
public:
  explicit state(const debug_info& settings)
      : settings_(settings), anomalies_(settings.max_anomalies), health_(settings.window) {
    keep_gradients(settings.max_gradient_history);
  }

  void configure(const debug_config& config) {
    if (config.max_gradient_history.given()) {
      keep_gradients(config.max_gradient_history);
    }
  }

  [[nodiscard]] TENSORVIGIL_COLD info::debug_info result() const {
    info::debug_info out;
    info::omissions left_out = left_out_;
    detail::collecting::gradient_history::layer_counts layers;
    for (const phase each : detail::collecting::all_phases) {
      const auto& history = gradients_[static_cast<std::size_t>(each)];
      history.report(each, sites_, order_, out, layers);
      left_out.gradient_steps += history.dropped();
    }
    left_out.snapshots = report_sites(out);
    anomalies_.report(out);
    left_out.anomalies = anomalies_.dropped();
    out.health_metrics =
        health_.report(detail::collecting::ratio(layers.sound, layers.judged),
                       share_of_live_units(out), out.anomalies, anomalies_.worst());
    out.left_out = left_out;
    return out;
  }

  void on_tensor(const tensor_event& event) {
    health_.add(event);
    left_out_.values = event.run.statistics_only;
    if (!event.site.tracked()) {
      ++left_out_.untracked_probes;
      return;
    }
    auto& history = history_of(event).in(event.run.phase, settings_.max_snapshots);
    auto& record = history.snapshots.next();
    record = detail::collecting::tensor_record::of(event);
    auto& gradients = gradients_[static_cast<std::size_t>(event.run.phase)];
    if (event.site.role == role::activation) {
      history.activation.add(event, record);
    } else if (event.run.scope) {
      return; // requests have steps of their own, which would be mixed up with the pipeline's
    } else if (event.site.role == role::gradient) {
      gradients.add(event.run, {event.site.id, true, record.figures,
                                detail::collecting::gradient_size::of(event)});
    } else if (const info::figure update = history.updates.add(event)) {
      gradients.add(event.run, {event.site.id, false, {.norm = update}});
    }
  }

  void on_scalar(const scalar_event& event) {
    health_.add(event);
  }

  void on_step(const step_event& event) {
    left_out_.unsampled_steps += event.run.sampled ? 0 : 1;
    health_.add(event);
    if (event.run.scope) {
      return;
    }
    for (const phase each : detail::collecting::all_phases) {
      const auto* const ended = gradients_[static_cast<std::size_t>(each)].close(event);
      if (ended != nullptr && each == phase::training) {
        health_.add(*ended);
      }
    }
  }

  void on_finding(const finding& found) {
    info::environment_info environment;
    if (!found.recorded_at) { // else it arose in another process
      environment = {.memory_usage = detail::resident_bytes(), .cpu_usage = process_.cpu_usage()};
    }
    if (const info::figure reported = health_.latest_memory()) {
      environment.memory_usage = static_cast<std::uint64_t>(std::clamp(*reported, 0.0, 0x1p63));
    }
    anomalies_.add(found, sites_, environment);
  }

private:
  using site_history = detail::collecting::site_history;

  void keep_gradients(std::size_t steps) {
    gradients_.assign(detail::collecting::all_phases.size(),
                      detail::collecting::gradient_history(steps));
  }

  site_history& history_of(const tensor_event& event) {
    site_history& site = detail::grown_to(sites_, event.site.id);
    if (site.role == role::scalar) {
      site = {std::string(event.site.name), event.site.role, order_.enrol(event.site),
              detail::collecting::wall_time(event.run.recorded_at)};
    }
    if (event.hints.trainable) {
      site.trainable = event.hints.trainable;
    }
    return site;
  }

  /// Adds the snapshots and the patterns, and gives the number of snapshots that are gone.
  std::uint64_t report_sites(info::debug_info& out) const {
    std::set<std::string_view> with_gradient;
    for (const site_history& site : sites_) {
      if (site.role == role::gradient) {
        with_gradient.insert(site.name);
      }
    }
    std::uint64_t evicted = 0;
    for (const site_history& site : sites_) {
      for (const site_history::in_phase& history : site.phases) {
        report_snapshots(site, history, with_gradient.contains(site.name), out);
        evicted += history.snapshots.evicted();
        if (site.role == role::activation) {
          report_pattern(site, history, out);
        }
      }
    }
    return evicted;
  }

  void report_snapshots(const site_history& site, const site_history::in_phase& history,
                        bool has_gradient, info::debug_info& out) const {
    for (std::size_t i = 0; i < history.snapshots.size(); ++i) {
      info::tensor_snapshot snapshot = history.snapshots[i].expand(site.role);
      snapshot.phase = history.phase;
      info::tensor_metadata& metadata = snapshot.metadata;
      metadata.name = site.name;
      metadata.producer_layer = site.role == role::activation ? site.name : order_[site.layer].name;
      metadata.requires_grad = site.trainable;
      if (has_gradient && !site.trainable) {
        metadata.requires_grad = true;
      }
      metadata.created_at = site.first_seen;
      out.tensor_snapshots[site.name].push_back(std::move(snapshot));
    }
  }

  void report_pattern(const site_history& site, const site_history::in_phase& history,
                      info::debug_info& out) const {
    info::activation_pattern pattern = history.activation.expand(settings_.window);
    pattern.layer_name = site.name;
    pattern.phase = history.phase;
    const bool plain = history.phase == phase::training || site.phases.size() == 1;
    const std::string key =
        plain ? site.name : detail::text({site.name, " [", name_of(history.phase), "]"});
    out.activation_patterns[key] = std::move(pattern);
  }

  static info::figure share_of_live_units(const info::debug_info& out) noexcept {
    std::uint64_t units = 0;
    std::uint64_t idle = 0;
    for (const auto& [name, pattern] : out.activation_patterns) {
      if (pattern.dead_neurons && pattern.saturated_neurons) {
        units += pattern.units.value_or(0);
        idle += pattern.dead_neurons->size() + pattern.saturated_neurons->size();
      }
    }
    return detail::collecting::ratio(units - idle, units);
  }

  debug_info settings_;
  std::vector<site_history> sites_;
  detail::collecting::layer_order order_;
  std::vector<detail::collecting::gradient_history> gradients_; // by phase
  detail::collecting::anomaly_log anomalies_;
  detail::collecting::health_record health_;
  detail::collecting::process_meter process_;
  info::omissions left_out_;
};

} // namespace tensorvigil::collect
