#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <tensorvigil/analyze/gpu_profile/result.hpp>
#include <tensorvigil/analyze/gpu_profile/streak.hpp>
#include <tensorvigil/core/event.hpp>
#include <tensorvigil/core/name_table.hpp>
#include <tensorvigil/core/reporter.hpp>

namespace tensorvigil::detail::gpus {

/// Follows each named tensor between the host and one device. Each kind of finding is raised once,
/// and other tensors are its echoes.
class copy_judge {
public:
  /// False if there was no room for the name.
  bool add(const activity_event& event, std::size_t max_names, std::optional<double> link,
           const progress& now, device_profile& device, reporter& report) {
    const activity_info& copy = event.activity;
    tensor* const known = tensors_.entries.size() < max_names ? tensors_.find_or_add(copy.name)
                                                              : tensors_.find(copy.name);
    if (known != nullptr) {
      known->id = known->id != 0 ? known->id : tensors_.entries.size();
      follow_trip(*known, event, now, device, report);
      follow_speed(*known, event, link, now, device, report);
    }
    return known != nullptr;
  }

  /// What is on the host by now makes no round trip.
  void end_step(std::uint64_t request) {
    on_host_.erase(on_host_.lower_bound({request, 0}), on_host_.lower_bound({request + 1, 0}));
  }

private:
  static constexpr std::uint64_t repeats = 8;
  /// Smaller copies show a link's latency, and not its bandwidth.
  static constexpr std::uint64_t large_bytes = std::uint64_t{1} << 20U;
  static constexpr double slow_factor = 3;

  struct departure {
    std::uint64_t step;
    std::optional<std::uint64_t> bytes;
    std::uint64_t nanoseconds;
  };

  struct speed {
    copy_total all;
    streak slow; ///< the latest, if they were slow
  };

  struct tensor {
    std::size_t id = 0;
    streak trips;
    speed ways[2]; ///< to the device, and to the host
  };

  /// The tensor whose copies in one direction are the fastest.
  struct pace {
    double rate = 0;
    std::string name;
  };

  void follow_trip(tensor& one, const activity_event& event, const progress& now,
                   device_profile& device, reporter& report) {
    const activity_info& copy = event.activity;
    const std::pair key(event.run.request, one.id);
    if (copy.kind == activity_kind::copy_to_host) {
      on_host_[key] = {event.run.step, copy.bytes, copy.nanoseconds};
      return;
    }
    const auto left = on_host_.extract(key);
    if (!left || left.mapped().step != event.run.step || left.mapped().bytes != copy.bytes) {
      return;
    }
    ++device.round_trips;
    if (!one.trips.reaches(event.run, now)) {
      one.trips = {};
    }
    one.trips.add(left.mapped().nanoseconds + copy.nanoseconds, {}, event.run, now, device);
    if (const timed_total& trips = one.trips.copies.all; trips.count == repeats) {
      tell(round_trips_, trips_finding(copy, trips, one.trips.share(now, device), device), report);
    }
  }

  void follow_speed(tensor& one, const activity_event& event, std::optional<double> link,
                    const progress& now, const device_profile& device, reporter& report) {
    const activity_info& copy = event.activity;
    if (copy.bytes.value_or(0) < large_bytes || copy.nanoseconds == 0) {
      return;
    }
    const std::size_t way = copy.kind == activity_kind::copy_to_host ? 1 : 0;
    auto& [all, slow] = one.ways[way];
    pace& best = fastest_[way];
    all.add(copy.nanoseconds, copy.bytes);
    const double usual = *all.bytes_per_second();
    if (all.sized.count >= repeats && (usual > best.rate || best.name == copy.name)) {
      best.rate = usual;
      best.name = copy.name;
    }
    const double reference = link.value_or(best.rate);
    if (slow_factor * 1e9 * static_cast<double>(*copy.bytes) >=
        reference * static_cast<double>(copy.nanoseconds)) {
      slow = {};
      return;
    }
    slow.add(copy.nanoseconds, copy.bytes, event.run, now, device);
    if (slow.copies.sized.count == repeats) {
      const std::string source = link ? "the link has" : text({quoted{best.name}, " has reached"});
      tell(slow_copy_,
           slow_finding(copy, slow.copies, slow.share(now, device), reference, source, device),
           report);
    }
  }

  static void tell(finding_id& cause, const finding& found, reporter& report) {
    if (cause == 0) {
      cause = report.raise(found);
    } else {
      report.fold(cause, {found.site, found.role});
    }
  }

  TENSORVIGIL_COLD static finding trips_finding(const activity_info& copy, const timed_total& trips,
                                                std::optional<double> share,
                                                const device_profile& device) {
    finding found{.kind = "round_trips", .severity = severity::low, .site = std::string(copy.name)};
    found.message = text({"went from ", quoted{device.name}, " to the host and back within a step ",
                          trips.count, " times running, in ",
                          graphs::time_text(trips.nanoseconds / trips.count), " each."});
    found.advice = "Do on the device what the host does with it. If the host only reads it, keep "
                   "the device's copy.";
    found.add_evidence("round_trips", static_cast<double>(trips.count));
    found.add_evidence("seconds", *trips.seconds());
    if (share) {
      found.add_evidence("share", *share);
    }
    return found;
  }

  TENSORVIGIL_COLD static finding slow_finding(const activity_info& copy, const copy_total& slow,
                                               std::optional<double> share, double reference,
                                               std::string_view source,
                                               const device_profile& device) {
    const auto rate_text = [](double rate) {
      return graphs::in_units(rate, {"B/s", "kB/s", "MB/s", "GB/s", "TB/s"});
    };
    const double rate = *slow.bytes_per_second();
    finding found{.kind = "slow_copy", .severity = severity::low, .site = std::string(copy.name)};
    found.message = text({"is copied ", copy.kind == activity_kind::copy_to_host ? "from " : "to ",
                          quoted{device.name}, " at ", rate_text(rate), ", though ", source, " ",
                          rate_text(reference), "."});
    found.advice = "Check that its host memory is pinned, and that it is copied in one piece.";
    found.add_evidence("bytes_per_second", rate);
    found.add_evidence("reference_bytes_per_second", reference);
    if (share) {
      found.add_evidence("share", *share * (1 - rate / reference));
    }
    return found;
  }

  name_table<tensor> tensors_;
  std::map<std::pair<std::uint64_t, std::size_t>, departure> on_host_; // by request and tensor
  pace fastest_[2];
  finding_id round_trips_ = 0;
  finding_id slow_copy_ = 0;
};

} // namespace tensorvigil::detail::gpus
