#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/gpu_profile/copies.hpp>
#include <tensorvigil/analyze/gpu_profile/pressure.hpp>
#include <tensorvigil/analyze/gpu_profile/result.hpp>
#include <tensorvigil/config/debug_config.hpp>
#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/core/gate.hpp>
#include <tensorvigil/core/gauges.hpp>
#include <tensorvigil/simd/float_environment.hpp>

namespace tensorvigil {

/// Each device's headroom, time and copies, as an engine or the CUDA backend reports them:
/// `tv::on<tv::gpu_profile, actions...>`. It asks no device itself.
struct gpu_profile {
  static constexpr auto kind = policy_kind::detector;
  static constexpr auto name = "gpu_profile";
  static constexpr auto group = feature_group::gpu_profile;

  advanced_gpu_profiling_config config = {};
  /// What the link to the host carries each way. Without it, copies are compared with each other.
  std::optional<double> link_bytes_per_second = {};

  [[nodiscard]] std::string_view problem() const noexcept {
    const double rate = config.profiling_sampling_rate;
    if (!is_finite(rate) || rate < 0 || rate > 1) {
      return "gpu_profile: profiling_sampling_rate must be from 0 to 1.";
    }
    const double link = link_bytes_per_second.value_or(1);
    return is_finite(link) && link > 0
               ? ""
               : "gpu_profile: link_bytes_per_second must be a finite number above 0.";
  }

  class state;
};

class gpu_profile::state {
public:
  explicit state(const gpu_profile& settings)
      : config_(settings.config), link_(settings.link_bytes_per_second) {}

  void configure(const debug_config& given) {
    detail::overlay(config_, given.advanced_gpu_profiling_config);
  }

  /// Call it while no probe runs.
  [[nodiscard]] gpu_result result() const {
    if (!config_.enable_gpu_profiling) {
      return {.notes = {"enable_gpu_profiling is off."}};
    }
    gpu_result out = totals_;
    for (const device& each : devices_) {
      out.devices.push_back(each.profile);
    }
    const auto place = [](const device_profile& each) {
      return std::pair(each.headroom ? -each.headroom->used_share() : 1,
                       std::string_view(each.name));
    };
    std::sort(out.devices.begin(), out.devices.end(),
              [&](const auto& a, const auto& b) { return place(a) < place(b); });
    add_notes(out);
    return out;
  }

  void on_capacity(const capacity_event& event, reporter& report) {
    const capacity_info& now = event.capacity;
    if (!config_.enable_gpu_profiling || !config_.enable_memory_profiling || now.device.empty()) {
      return;
    }
    if (now.total == 0 || now.free > now.total || now.largest_free_block > now.free) {
      ++contradictions_;
    } else if (device* const known = find(now.device)) {
      const detail::ieee_environment environment;
      add_capacity(*known, event, report);
    }
  }

  void on_op(const op_event& event, reporter& /*report*/) {
    if (!config_.enable_kernel_profiling || !event.op.nanoseconds || !counts(event.run)) {
      return;
    }
    if (event.op.device.empty()) {
      totals_.host_ops.add(*event.op.nanoseconds);
    } else if (device* const known = find(event.op.device)) {
      known->profile.ops.add(*event.op.nanoseconds);
      known->step_ops.add(*event.op.nanoseconds);
    }
  }

  void on_activity(const activity_event& event, reporter& report) {
    const activity_info& done = event.activity;
    if (!counts(event.run)) {
      return;
    }
    if (detail::is_copy(done.kind) && config_.enable_bandwidth_monitoring) {
      const detail::ieee_environment environment;
      add_copy(event, report);
    } else if (done.kind == activity_kind::synchronization && done.device.empty()) {
      totals_.other_waits.add(done.nanoseconds);
    } else if (done.kind == activity_kind::synchronization) {
      if (device* const known = find(done.device)) {
        known->profile.waits.add(done.nanoseconds);
        known->step_waits.add(done.nanoseconds);
      }
    }
  }

  void read_gauges(const run_state& /*run*/, gauges& out) {
    for (device& each : devices_) {
      const auto add = [&](const char* gauge, std::optional<double> value) {
        if (value) {
          out.add(detail::text({"gpu.", each.profile.name, gauge}), *value);
        }
      };
      add(".free_bytes", std::exchange(each.step_free, {}));
      add(".op_seconds", std::exchange(each.step_ops, {}).seconds());
      add(".wait_seconds", std::exchange(each.step_waits, {}).seconds());
    }
  }

  void on_step(const step_event& event, reporter& /*report*/) {
    totals_.steps += counts(event.run) ? 1U : 0U;
    end_step(event.run, true);
  }

  /// A request that ends no step counts as one.
  void on_end(const end_event& event) {
    end_step(event.run, event.run.step == 0);
  }

  void on_scalar(const scalar_event& event, reporter& /*report*/) {
    if (event.kind == scalar_kind::step_time && is_finite(event.value) && event.value > 0 &&
        counts(event.run)) {
      const detail::ieee_environment environment;
      ++sampled_.timed_steps;
      sampled_.step_seconds += event.value;
    }
  }

private:
  static constexpr std::size_t max_devices = 64;

  struct device {
    device_profile profile;
    detail::gpus::pressure_judge pressure;
    detail::gpus::copy_judge copies;
    std::optional<double> step_free;
    timed_total step_ops;
    timed_total step_waits;
  };

  [[nodiscard]] bool counts(const run_state& run) const noexcept {
    const std::uint32_t offset = run.scope ? detail::burst_offset(*run.scope) : 0;
    return config_.enable_gpu_profiling &&
           detail::is_sampled(config_.profiling_sampling_rate, run.step, offset);
  }

  void end_step(const run_state& run, bool is_new) {
    steps_ += is_new ? 1U : 0U;
    sampled_.steps += is_new && counts(run) ? 1U : 0U;
    for (device& each : devices_) {
      each.copies.end_step(run.request);
    }
  }

  device* find(std::string_view called) {
    for (device& each : devices_) {
      if (each.profile.name == called) {
        return &each;
      }
    }
    if (devices_.size() == max_devices) {
      ++beyond_devices_;
      return nullptr;
    }
    devices_.emplace_back().profile.name = called;
    return &devices_.back();
  }

  TENSORVIGIL_NOINLINE void add_capacity(device& known, const capacity_event& event,
                                         reporter& report) const {
    const capacity_info& now = event.capacity;
    device_profile& profile = known.profile;
    const device_headroom room{now.total, now.free};
    if (!profile.headroom || room.used_share() > profile.headroom->used_share()) {
      profile.headroom = room;
    }
    known.step_free = static_cast<double>(now.free);
    if (config_.enable_fragmentation_analysis && now.largest_free_block && now.free != 0) {
      const double scattered = 1 - static_cast<double>(*now.largest_free_block) / *known.step_free;
      profile.fragmentation = std::max(profile.fragmentation.value_or(0), scattered);
    }
    known.pressure.add(event, steps_, report);
  }

  TENSORVIGIL_NOINLINE void add_copy(const activity_event& event, reporter& report) {
    const activity_info& copy = event.activity;
    device* const known = find(copy.device.empty() ? "unnamed" : copy.device);
    if (known == nullptr) {
      return;
    }
    device_profile& profile = known->profile;
    if (copy.kind == activity_kind::copy_on_device) {
      profile.on_device.add(copy.nanoseconds, copy.bytes);
      return;
    }
    const bool outward = copy.kind == activity_kind::copy_to_device;
    (outward ? profile.to_device : profile.to_host).add(copy.nanoseconds, copy.bytes);
    if (copy.name.empty() || !known->copies.add(event, config_.max_tracked_allocations, link_,
                                                sampled_, profile, report)) {
      ++copies_not_followed_;
    }
  }

  void add_notes(gpu_result& out) const {
    const auto note = [&](bool applies, std::initializer_list<detail::fragment> words) {
      if (applies) {
        out.notes.push_back(detail::text(words));
      }
    };
    note(devices_.empty(), {"Nothing reported a device. Attach a CUDA stream, or name the device "
                            "in capacity, op and activity."});
    note(!devices_.empty() && devices_.size() < config_.device_count,
         {"device_count is ", config_.device_count, ", but only ", devices_.size(), " reported."});
    note(!devices_.empty() && config_.enable_memory_profiling && !out.devices.front().headroom,
         {"There is no headroom figure, as no device's capacity was reported."});
    note(config_.profiling_sampling_rate < 1,
         {"profiling_sampling_rate is ", config_.profiling_sampling_rate,
          ", so the times and copies are those of the sampled steps."});
    note(contradictions_ != 0,
         {"Capacities left out, as their sizes contradict each other: ", contradictions_, "."});
    note(beyond_devices_ != 0,
         {"Reports left out, as of more than ", max_devices, " devices: ", beyond_devices_, "."});
    note(copies_not_followed_ != 0,
         {"Copies that are summed but not judged, as they have no name or are beyond "
          "max_tracked_allocations names: ",
          copies_not_followed_, "."});
  }

  advanced_gpu_profiling_config config_;
  std::optional<double> link_;
  gpu_result totals_; // without the devices
  std::vector<device> devices_;
  std::uint64_t steps_ = 0; // sampled or not
  detail::gpus::progress sampled_;
  std::uint64_t contradictions_ = 0;
  std::uint64_t beyond_devices_ = 0;
  std::uint64_t copies_not_followed_ = 0;
};

} // namespace tensorvigil
