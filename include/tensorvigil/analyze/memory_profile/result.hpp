#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/analyze/cell_of.hpp>
#include <tensorvigil/analyze/memory_profile/size_text.hpp>
#include <tensorvigil/core/allocation.hpp>
#include <tensorvigil/core/analysis.hpp>
#include <tensorvigil/core/text.hpp>

namespace tensorvigil {

/// The blocks of one owner, of one category or of a whole device.
struct memory_use {
  std::optional<std::string> owner = {};        ///< none for a sum over owners
  std::optional<memory_category> category = {}; ///< none for a whole device
  std::string device = {};                      ///< empty for the host
  std::uint64_t live_bytes = 0;
  std::uint64_t live_blocks = 0;
  std::uint64_t peak_bytes = 0;    ///< its own
  std::uint64_t bytes_at_peak = 0; ///< when its device held the most
  std::uint64_t allocations = 0;
  std::uint64_t allocated_bytes = 0;
  /// Of those bytes, the share that was freed before another step ended or request began.
  std::optional<double> churn = {};
  std::optional<double> growth_per_step = {}; ///< in bytes, if it is growing steadily
  std::optional<double> growth_per_request = {};
};

struct device_memory {
  memory_use total = {};
  std::vector<memory_use> categories = {}; ///< the largest at the peak first
  std::uint64_t peak_step = 0;
  std::optional<std::string> peak_request = {}; ///< if the peak's block was told to a request
  /// The allocations below 1, 10 and 100 KiB, below 1 and 10 MiB, and the rest.
  std::optional<std::array<std::uint64_t, 6>> sizes = {};
};

/// 1 - largest free block / free bytes, from `capacity`.
struct memory_fragmentation {
  std::string device = {};
  double latest = 0;
  double worst = 0;
};

struct memory_result {
  std::vector<device_memory> devices = {}; ///< the highest peak first
  std::vector<memory_use> owners = {};     ///< those that grow, then the largest at the peak
  std::vector<memory_fragmentation> fragmentation = {};
  std::optional<std::uint64_t> resident_bytes = {};      ///< of the process, when last sampled
  std::optional<std::uint64_t> peak_resident_bytes = {}; ///< the most among the samples
  std::uint64_t unknown_frees = 0;
  bool estimated = false; ///< there were more live blocks than `max_allocation_records`
  std::vector<std::string> notes = {};
  std::vector<finding> unraised = {}; ///< no call that can raise a finding has come since

  [[nodiscard]] analysis to_analysis() const;
};

namespace detail::memory {

inline std::string device_text(std::string_view device) {
  return device.empty() ? "the host" : text({quoted{device}});
}

/// What an owner is called as a site and in a table.
inline std::string_view shown_owner(std::string_view owner) noexcept {
  return owner.empty() ? "(untagged)" : owner;
}

inline std::vector<analysis::cell> row_of(const memory_use& use) {
  return {std::string(use.owner ? shown_owner(*use.owner) : "(all)"),
          use.category ? cell_of(use.category) : std::string("all"),
          use.device.empty() ? "host" : use.device,
          cell_of(use.live_bytes),
          cell_of(use.bytes_at_peak),
          cell_of(use.peak_bytes),
          cell_of(use.growth_per_step),
          cell_of(use.growth_per_request),
          cell_of(use.churn),
          cell_of(use.live_blocks),
          cell_of(use.allocations),
          cell_of(use.allocated_bytes)};
}

inline std::string peak_text(const device_memory& device) {
  std::string out = text({"The peak on ", device_text(device.total.device), " was ",
                          size_text(device.total.peak_bytes), ", in step ", device.peak_step});
  if (device.peak_request) {
    append(out, {" of request ", quoted{*device.peak_request}});
  }
  const char* separator = ": ";
  for (const memory_use& each : device.categories) {
    if (each.bytes_at_peak != 0 && each.category) {
      append(out, {separator, name_of(*each.category), " ", size_text(each.bytes_at_peak)});
      separator = ", ";
    }
  }
  return text({out, ". It now holds ", size_text(device.total.live_bytes), "."});
}

} // namespace detail::memory

inline analysis memory_result::to_analysis() const {
  namespace memory = detail::memory;
  analysis out{.kind = "memory_profile",
               .headline = "No allocation was reported.",
               .notes = notes,
               .columns = {"owner", "category", "device", "live_bytes", "bytes_at_peak",
                           "peak_bytes", "growth_per_step", "growth_per_request", "churn",
                           "live_blocks", "allocations", "allocated_bytes"},
               .findings = unraised};
  for (const device_memory& each : devices) {
    (out.rows.empty() ? out.headline : out.notes.emplace_back()) = memory::peak_text(each);
    out.rows.push_back(memory::row_of(each.total));
    if (const auto& sizes = each.sizes) {
      out.notes.push_back(
          detail::text({"Allocations on ", memory::device_text(each.total.device), ": ",
                        (*sizes)[0], " below 1 KiB, ", (*sizes)[1], " below 10 KiB, ", (*sizes)[2],
                        " below 100 KiB, ", (*sizes)[3], " below 1 MiB, ", (*sizes)[4],
                        " below 10 MiB, ", (*sizes)[5], " larger."}));
    }
  }
  // A summary shows only the first rows, and a trace may have no room for the last.
  const std::size_t leading = std::min<std::size_t>(owners.size(), 8);
  for (std::size_t i = 0; i < leading; ++i) {
    out.rows.push_back(memory::row_of(owners[i]));
  }
  for (const device_memory& each : devices) {
    for (const memory_use& category : each.categories) {
      out.rows.push_back(memory::row_of(category));
    }
  }
  for (std::size_t i = leading; i < owners.size(); ++i) {
    out.rows.push_back(memory::row_of(owners[i]));
  }
  for (const memory_fragmentation& each : fragmentation) {
    out.notes.push_back(detail::text({"Fragmentation on ", memory::device_text(each.device), " is ",
                                      detail::percent(each.latest), ", and was at worst ",
                                      detail::percent(each.worst), "."}));
  }
  if (resident_bytes && peak_resident_bytes) {
    out.notes.push_back(detail::text(
        {"The process's resident size was ", memory::size_text(*resident_bytes),
         " when last sampled, and at most ", memory::size_text(*peak_resident_bytes), "."}));
  }
  return out;
}

} // namespace tensorvigil
