#pragma once

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include <tensorvigil/analyze/energy_profile/meter.hpp>
#include <tensorvigil/core/text.hpp>
#include <tensorvigil/os/descriptor.hpp>

namespace tensorvigil {

namespace detail::energy {

/// The line in a file of sysfs. A failure leaves its cause in `errno`.
inline std::optional<std::string> attribute(const std::string& path) {
  char bytes[64];
  const descriptor file = descriptor::to_read(path);
  const auto size = file.is_open() ? file.read(bytes, sizeof(bytes)) : std::nullopt;
  if (!size) {
    return std::nullopt;
  }
  const std::string_view whole(bytes, *size);
  return std::string(whole.substr(0, whole.find('\n')));
}

/// Powercap counts in millionths of a joule or a watt.
inline reading millionths(const std::string& path) {
  const std::optional<std::string> line = attribute(path);
  if (!line) {
    const int cause = errno;
    return {.failure =
                text({quoted{path}, " cannot be read: ", std::generic_category().message(cause),
                      cause == EACCES ? " (most kernels let only root read it)" : ""})};
  }
  std::uint64_t count = 0;
  const char* const end = line->data() + line->size();
  if (const auto got = std::from_chars(line->data(), end, count);
      got.ec != std::errc() || got.ptr != end) {
    return {.failure = text({quoted{path}, " holds ", quoted{*line}, ", which is no count"})};
  }
  return {static_cast<double>(count) / 1e6};
}

class rapl_meter final : public meter {
public:
  rapl_meter(const std::string& name, const std::string& zone)
      : meter({.name = "rapl:" + name, .wraps = wrapping_of(zone)}), path_(zone + "/energy_uj") {}

  [[nodiscard]] reading read() const override {
    reading got = millionths(path_);
    if (got.value && info.wraps && *got.value > info.wraps->joules) {
      return {.failure = text({quoted{path_}, " is above max_energy_range_uj"})};
    }
    return got;
  }

private:
  static std::optional<wrapping> wrapping_of(const std::string& zone) {
    const double range = millionths(zone + "/max_energy_range_uj").value.value_or(0);
    double limit = 0;
    for (const char* const constraint : {"/constraint_0_", "/constraint_1_"}) {
      for (const char* const file : {"max_power_uw", "power_limit_uw"}) {
        limit = std::max(limit, millionths(zone + constraint + file).value.value_or(0));
      }
    }
    // A limit holds for the mean over a window, and is passed in bursts.
    return range > 0 ? std::optional(wrapping{range, limit > 0 ? 2 * limit : 1000}) : std::nullopt;
  }

  std::string path_;
};

/// By type of control and then by id, as in "intel-rapl" and ":0:1". So a package precedes its
/// subzones, and the MSRs precede "intel-rapl-mmio".
using zone_folders = std::map<std::pair<std::string, std::string>, std::string>;

/// /sys/class/powercap links to each zone, and /sys/devices/virtual/powercap nests them.
inline std::error_code list_zones(const std::filesystem::path& folder, int depth,
                                  zone_folders& zones) {
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename().string();
    if (name.starts_with("intel-rapl") && depth != 0) {
      if (const std::size_t id = name.find(':'); id != std::string::npos) {
        zones.try_emplace({name.substr(0, id), name.substr(id)}, entry->path().string());
      }
      // NOLINTNEXTLINE(bugprone-unused-return-value): a subzone that cannot be listed is absent
      list_zones(entry->path(), depth - 1, zones);
    }
  }
  return error;
}

/// Those that do not overlap. A package includes its "core" and "uncore" but not its "dram", "psys"
/// includes them all, and MMIO is another way to a zone of the same name.
inline void open_zones(const zone_folders& zones, bool platform, inventory& found) {
  std::set<std::string> seen;
  const auto name_in = [](const std::string& zone) {
    return attribute(zone + "/name").value_or("");
  };
  for (const auto& [key, folder] : zones) {
    const std::string own = name_in(folder);
    // Not simply the zone before: ":10" sorts between ":1" and ":1:0".
    const auto parent = zones.find({key.first, key.second.substr(0, key.second.rfind(':'))});
    const std::string name =
        parent != zones.end() ? text({name_in(parent->second), "/", own}) : own;
    const bool wanted =
        platform ? own.starts_with("psys") : own.starts_with("package") || own == "dram";
    if (wanted && seen.insert(name).second) {
      found.meters.push_back(std::make_shared<rapl_meter>(name, folder));
    }
  }
}

} // namespace detail::energy

/// The processors' own counters, Intel's or AMD's, through Linux's powercap.
struct rapl_source {
  std::string_view root = "/sys/class/powercap";
  /// Reads the zone "psys", which the maker of a board defines, and not the packages and their
  /// DRAM.
  bool platform = false;

  friend void open_meters(const rapl_source& given, detail::energy::inventory& found) {
    using detail::quoted;
    detail::energy::zone_folders zones;
    const std::error_code error = detail::energy::list_zones(given.root, 3, zones);
    const std::size_t before = found.meters.size();
    detail::energy::open_zones(zones, given.platform, found);
    if (error) {
      found.problems.push_back(detail::text(
          {"RAPL's folder ", quoted{given.root}, " cannot be read: ", error.message(), "."}));
    } else if (found.meters.size() == before) {
      found.problems.push_back(detail::text(
          {quoted{given.root}, " has no RAPL zone of ",
           given.platform ? "the platform." : "a package, as is usual in a virtual machine."}));
    }
  }
};

} // namespace tensorvigil
