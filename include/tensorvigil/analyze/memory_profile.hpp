#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/memory_profile/process_judge.hpp>
#include <tensorvigil/analyze/memory_profile/statement.hpp>
#include <tensorvigil/analyze/memory_profile/waste.hpp>
#include <tensorvigil/config/debug_config.hpp>
#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/core/gauges.hpp>
#include <tensorvigil/os/clock.hpp>
#include <tensorvigil/os/process.hpp>
#include <tensorvigil/simd/float_environment.hpp>

namespace tensorvigil {

/// Follows allocations and the resident size: who holds what, what was live at the peak, and what
/// only ever grows. `tv::on<tv::memory_profile, tv::act::log_warning>`.
struct memory_profile {
  static constexpr auto kind = policy_kind::detector;
  static constexpr auto name = "memory_profile";
  static constexpr auto group = feature_group::memory_profile | feature_group::memory_profiling;
  // A request may end no step, so any probe is a chance to raise a finding.
  static constexpr need needs = need::nothing;
  static constexpr need intermediate_needs = need::nothing;

  memory_profiling_config config = {};
  std::uint64_t allowance = std::uint64_t{1} << 30U; ///< the bytes by which caches may grow
  std::uint64_t patience = 1200; ///< the requests that a cache with no tag may take to fill

  [[nodiscard]] std::string_view problem() const noexcept {
    return config.max_allocation_records != 0
               ? ""
               : "memory_profile: max_allocation_records must be above 0.";
  }

  class state;
};

class memory_profile::state {
public:
  explicit state(const memory_profile& settings) : settings_(settings) {}

  void configure(const debug_config& given) {
    off_ = !given.enable_memory_profiling;
    detail::overlay(settings_.config, given.memory_profiling_config);
  }

  /// Call it while no probe runs and nothing is allocated.
  [[nodiscard]] memory_result result() const {
    if (off_) {
      return {.notes = {"enable_memory_profiling is off."}};
    }
    const detail::ieee_environment environment;
    const reading open(*this);
    memory_result out = statement_of(books_, config().enable_pattern_analysis);
    out.fragmentation = fragmentation_.figures;
    out.resident_bytes = resident_;
    out.peak_resident_bytes = peak_resident_;
    out.unraised = pending_;
    const auto note = [&](bool applies, const char* words) {
      applies ? void(out.notes.emplace_back(words)) : void();
    };
    note(!config().enable_heap_tracking, "enable_heap_tracking is off.");
    note(!config().enable_leak_detection, "enable_leak_detection is off.");
    note(config().enable_leak_detection && now_.round() == 0,
         "Leaks were not looked for: no step ended, and no request was seen.");
    note(fragmentation_.refused != 0, "Some capacities were left out: their largest free block "
                                      "exceeds their free bytes, or those exceed their total.");
    detail::note_unread(config(), out.notes);
    return out;
  }

  void on_allocation(const allocation_event& event) {
    if (being_read_) {
      return;
    }
    count_request(event.run);
    if (config().enable_heap_tracking) {
      books_.add(event, now_.round(), config());
    }
  }

  void on_tensor(const tensor_event& event, reporter& report) {
    catch_up(event.run, report);
  }

  void on_scalar(const scalar_event& event, reporter& report) {
    if (event.kind == scalar_kind::memory_usage && !std::exchange(own_usage_, false)) {
      host_gives_usage_ = true;
      follow_process(usage_, event.value, event.site.name, 0);
    }
    catch_up(event.run, report);
  }

  void on_capacity(const capacity_event& event, reporter& report) {
    if (config().enable_fragmentation_monitoring) {
      const detail::ieee_environment environment;
      fragmentation_.add(event.capacity, config().large_allocation_threshold, pending_);
    }
    catch_up(event.run, report);
  }

  void read_gauges(const run_state& /*run*/, gauges& readings) {
    const bool sampled = sample_resident();
    if (sampled && resident_) {
      readings.add(detail::resident_gauge, static_cast<double>(*resident_));
    }
    for (const detail::memory::device_accounts& each : books_.devices) {
      if (!each.name.empty()) {
        readings.add(detail::text({"memory.", each.name, ".live_bytes"}),
                     static_cast<double>(each.whole.live.bytes));
      }
    }
    const bool tracked = !books_.devices.empty();
    if (tracked) {
      readings.add(detail::live_bytes_gauge, static_cast<double>(books_.live_bytes()));
    }
    // The first step decides which figure stands in, as a change would look like a leap.
    usage_is_tracked_ = now_.steps == 0 ? tracked : usage_is_tracked_;
    own_usage_ = !host_gives_usage_ && (usage_is_tracked_ || (sampled && resident_));
    if (own_usage_) {
      readings.add(
          scalar_kind::memory_usage,
          static_cast<double>(usage_is_tracked_ ? books_.live_bytes() : resident_.value_or(0)));
    }
  }

  void on_step(const step_event& event, reporter& report) {
    count_request(event.run);
    stepped_at_ = now_.requests;
    advance(now_.steps, now_.steps + 1, false);
    catch_up(event.run, report);
  }

  void on_end(const end_event& event) {
    books_.end_request(event.run.request);
    count_request(event.run);
  }

  /// A program that makes no probe never lets a finding be raised, so it is logged instead.
  notice take_notice() {
    if (logged_ == pending_.size() || now_.requests < heard_at_ + detail::memory::trend::window) {
      return {};
    }
    const finding& found = pending_[logged_++];
    return {found.severity, detail::text({detail::quoted{found.site}, " ", found.message,
                                          "\n  Next: ", found.advice})};
  }

private:
  /// A replaced `operator new` reports the result's own blocks, which must not change the books
  /// while they are read.
  struct reading {
    const state& of;

    explicit reading(const state& read) noexcept : of(read) {
      of.being_read_ = true;
    }
    reading(const reading&) = delete;
    reading& operator=(const reading&) = delete;
    ~reading() {
      of.being_read_ = false;
    }
  };

  [[nodiscard]] const memory_profiling_config& config() const noexcept {
    return settings_.config;
  }

  /// Otherwise requests take the place of steps.
  [[nodiscard]] bool ends_steps() const noexcept {
    return stepped_at_ && now_.requests - *stepped_at_ <= detail::memory::trend::window;
  }

  void count_request(const run_state& run) {
    if (run.request > now_.requests) [[unlikely]] {
      advance(now_.requests, run.request, true);
    }
  }

  /// Moves one of the two clocks on, and ends the windows that it leaves.
  TENSORVIGIL_NOINLINE void advance(std::uint64_t& clock, std::uint64_t to, bool of_requests) {
    using detail::memory::timescales;
    const std::uint64_t from = std::exchange(clock, to);
    for (std::size_t scale = 0; scale < timescales.size(); ++scale) {
      const std::uint64_t window = timescales[scale].window;
      if (timescales[scale].of_requests != of_requests || from / window == to / window) {
        continue;
      }
      const detail::ieee_environment environment;
      now_.nanoseconds = detail::steady_clock();
      if (config().enable_leak_detection) {
        leaks_.close_window(books_, scale, now_,
                            {static_cast<double>(settings_.allowance), settings_.patience,
                             static_cast<double>(config().leak_detection_threshold_secs),
                             static_cast<double>(config().large_allocation_threshold)},
                            pending_);
      }
      if (config().enable_gc_pressure_analysis && window == detail::memory::trend::window &&
          of_requests != ends_steps()) {
        churn_.close_window(books_, now_, pending_);
      }
    }
  }

  void catch_up(const run_state& run, reporter& report) {
    count_request(run);
    if (std::exchange(heard_at_, now_.requests) != now_.requests && !ends_steps() &&
        !run.recorded_at) [[unlikely]] {
      sample_resident();
    }
    if (!pending_.empty()) [[unlikely]] {
      for (const finding& found : std::exchange(pending_, {})) {
        report.raise(found);
      }
      logged_ = 0;
    }
  }

  /// False if it is too soon after the last sample.
  bool sample_resident() {
    const std::uint64_t now = detail::steady_clock();
    if (sampled_at_ && (now - *sampled_at_) / 1'000'000 < config().sampling_interval_ms) {
      return false;
    }
    sampled_at_ = now;
    resident_ = detail::resident_bytes();
    peak_resident_ = std::max(peak_resident_, resident_);
    if (resident_ && !host_gives_usage_) {
      // A healthy process gains pages for a long time, as it first touches its code and its heap.
      follow_process(residence_, static_cast<double>(*resident_), detail::resident_gauge,
                     static_cast<double>(settings_.allowance) / 16);
    }
    return true;
  }

  void follow_process(detail::memory::process_judge& judge, double bytes, std::string_view site,
                      double least) {
    if (config().enable_leak_detection) {
      const detail::ieee_environment environment;
      judge.add(bytes, site, least, static_cast<double>(settings_.allowance), books_, now_,
                pending_);
    }
  }

  memory_profile settings_;
  detail::memory::ledger books_;
  detail::memory::moment now_;
  detail::memory::leak_judge leaks_;
  detail::memory::process_judge usage_;
  detail::memory::process_judge residence_;
  detail::memory::churn_judge churn_;
  detail::memory::fragmentation_judge fragmentation_;
  std::vector<finding> pending_;            // until a handler has a reporter
  std::size_t logged_ = 0;                  // of those
  std::uint64_t heard_at_ = 0;              // the requests when one last had
  std::optional<std::uint64_t> stepped_at_; // and when a step last ended
  std::optional<std::uint64_t> sampled_at_;
  std::optional<std::uint64_t> resident_;
  std::optional<std::uint64_t> peak_resident_;
  bool host_gives_usage_ = false;
  bool usage_is_tracked_ = false;
  bool own_usage_ = false; // the next `memory_usage` is our own gauge
  bool off_ = false;
  mutable bool being_read_ = false;
};

} // namespace tensorvigil
