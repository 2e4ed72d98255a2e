#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/analyze/cell_of.hpp>
#include <tensorvigil/analyze/graph_analysis/wording.hpp>
#include <tensorvigil/analyze/memory_profile/size_text.hpp>
#include <tensorvigil/core/analysis.hpp>
#include <tensorvigil/core/text.hpp>

namespace tensorvigil {

enum class memory_pressure : std::uint8_t { low, medium, high, critical };

constexpr std::string_view name_of(memory_pressure level) noexcept {
  constexpr const char* names[] = {"low", "medium", "high", "critical"};
  return names[static_cast<int>(level)];
}

/// A device's memory when it was fullest.
struct device_headroom {
  std::uint64_t total = 0;
  std::uint64_t free = 0;

  [[nodiscard]] double used_share() const noexcept {
    return 1 - static_cast<double>(free) / static_cast<double>(total);
  }

  [[nodiscard]] memory_pressure pressure() const noexcept {
    int level = 0;
    for (const double threshold : {0.7, 0.85, 0.95}) {
      level += used_share() > threshold ? 1 : 0;
    }
    return static_cast<memory_pressure>(level);
  }
};

struct timed_total {
  std::uint64_t count = 0;
  std::uint64_t nanoseconds = 0;

  void add(std::uint64_t more) noexcept {
    ++count;
    nanoseconds += more;
  }

  [[nodiscard]] std::optional<double> seconds() const noexcept {
    return count != 0 ? std::optional(1e-9 * static_cast<double>(nanoseconds)) : std::nullopt;
  }
};

struct copy_total {
  timed_total all = {};
  timed_total sized = {}; ///< those that gave their bytes
  std::uint64_t bytes = 0;

  void add(std::uint64_t nanoseconds, std::optional<std::uint64_t> size) noexcept {
    all.add(nanoseconds);
    if (size) {
      sized.add(nanoseconds);
      bytes += *size;
    }
  }

  [[nodiscard]] std::optional<double> bytes_per_second() const noexcept {
    return sized.nanoseconds != 0 ? std::optional(static_cast<double>(bytes) / *sized.seconds())
                                  : std::nullopt;
  }
};

struct device_profile {
  std::string name = {};
  std::optional<device_headroom> headroom = {};
  std::optional<double> fragmentation =
      {};                 ///< the worst share of free bytes outside the largest block
  timed_total ops = {};   ///< on the device's clock
  timed_total waits = {}; ///< of the host for it
  copy_total to_device = {};
  copy_total to_host = {};
  copy_total on_device = {};
  std::uint64_t round_trips = 0;

  [[nodiscard]] timed_total copies() const noexcept {
    return {to_device.all.count + to_host.all.count + on_device.all.count,
            to_device.all.nanoseconds + to_host.all.nanoseconds + on_device.all.nanoseconds};
  }
};

struct gpu_result {
  std::uint64_t steps = 0;                  ///< that were sampled; the times are their sums
  std::vector<device_profile> devices = {}; ///< the fullest first
  timed_total host_ops = {};
  timed_total other_waits = {}; ///< that named no device
  std::vector<std::string> notes = {};

  [[nodiscard]] analysis to_analysis() const {
    using detail::cell_of;
    analysis out{.kind = "gpu_profile",
                 .headline = headline(),
                 .notes = notes,
                 .columns = {"device", "headroom_bytes", "pressure", "op_seconds", "wait_seconds",
                             "copy_seconds", "to_device_bytes_per_second",
                             "to_host_bytes_per_second", "round_trips",
                             "on_device_bytes_per_second", "total_bytes", "peak_used_share",
                             "fragmentation"}};
    for (const device_profile& each : devices) {
      const auto memory = [&](auto figure) {
        return each.headroom ? cell_of(figure) : analysis::cell();
      };
      const device_headroom room = each.headroom.value_or(device_headroom{1, 1});
      const bool both_ways = each.to_device.all.count != 0 && each.to_host.all.count != 0;
      out.rows.push_back(
          {each.name, memory(room.free), memory(room.pressure()), cell_of(each.ops.seconds()),
           cell_of(each.waits.seconds()), cell_of(each.copies().seconds()),
           cell_of(each.to_device.bytes_per_second()), cell_of(each.to_host.bytes_per_second()),
           both_ways ? cell_of(each.round_trips) : analysis::cell(),
           cell_of(each.on_device.bytes_per_second()), memory(room.total),
           memory(room.used_share()), cell_of(each.fragmentation)});
    }
    if (!devices.empty() && host_ops.count + other_waits.count != 0) {
      out.rows.push_back({std::string("host"),
                          {},
                          {},
                          cell_of(host_ops.seconds()),
                          cell_of(other_waits.seconds())});
      out.rows.back().resize(out.columns.size());
    }
    return out;
  }

private:
  [[nodiscard]] std::string headline() const {
    using namespace detail;
    if (devices.empty()) {
      return "No device was profiled.";
    }
    std::string out = text({devices.size(), devices.size() == 1 ? " device" : " devices", " in ",
                            steps, steps == 1 ? " step." : " steps."});
    const device_profile& first = devices.front();
    if (first.headroom) {
      append(out, {" At its fullest, ", quoted{first.name}, " had ",
                   memory::size_text(first.headroom->free), " of ",
                   memory::size_text(first.headroom->total), " free."});
    }
    if (first.ops.count != 0) {
      append(out, {" Ops took ", graphs::time_text(first.ops.nanoseconds), " on ",
                   quoted{first.name}, "."});
    }
    if (first.waits.count != 0) {
      append(out, {" The host waited ", graphs::time_text(first.waits.nanoseconds), " for ",
                   quoted{first.name}, "."});
    }
    return out;
  }
};

} // namespace tensorvigil
