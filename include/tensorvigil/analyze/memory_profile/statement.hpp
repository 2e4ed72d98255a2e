#pragma once

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/memory_profile/ledger.hpp>
#include <tensorvigil/analyze/memory_profile/rates.hpp>

// Reads the ledger out.
namespace tensorvigil::detail::memory {

inline memory_use use_of(const account& held, const device_accounts& device, bool patterns) {
  memory_use use{.owner = held.owner,
                 .category = &held == &device.whole ? std::nullopt : std::optional(held.category),
                 .device = device.name,
                 .live_bytes = held.live.bytes,
                 .live_blocks = held.live.blocks,
                 .peak_bytes = held.peak,
                 .bytes_at_peak = held.bytes_at(device.whole.peak),
                 .allocations = held.allocations,
                 .allocated_bytes = held.allocated_bytes};
  if (patterns && held.allocated_bytes != 0) {
    use.churn = std::min(1.0, static_cast<double>(held.short_lived_bytes) /
                                  static_cast<double>(held.allocated_bytes));
  }
  const bool grew = held.told != severity::info || held.category == memory_category::cache;
  // A long window is slow to learn that growth has ended, so the short ones come first.
  for (std::size_t scale = 0; scale < timescales.size() && grew; ++scale) {
    const trend& rising = held.trends[scale];
    if (rising.steady() && static_cast<double>(held.live.bytes) >= rising.top().bytes) {
      const rates found = rates{}.add(rising);
      use.growth_per_step = found.per_step;
      use.growth_per_request = found.per_request;
      break;
    }
  }
  return use;
}

/// With `patterns`, also churn and sizes.
inline memory_result statement_of(const ledger& books, bool patterns) {
  memory_result out{.unknown_frees = books.unknown_frees, .estimated = books.coarsest_grain != 0};
  for (const device_accounts& device : books.devices) {
    device_memory& shown = out.devices.emplace_back(
        device_memory{.total = use_of(device.whole, device, patterns),
                      .peak_step = device.peak_step,
                      .peak_request = device.peak_request,
                      .sizes = patterns ? std::optional(device.sizes) : std::nullopt});
    for (const account& each : device.categories) {
      if (each.allocations != 0) {
        shown.categories.push_back(use_of(each, device, patterns));
      }
    }
  }
  for (const account& each : books.owners) {
    out.owners.push_back(use_of(each, books.devices[each.device], patterns));
  }
  const auto order = [](std::vector<memory_use>& uses) {
    const auto weight = [](const memory_use& use) {
      return std::pair(use.owner && (use.growth_per_step || use.growth_per_request),
                       use.bytes_at_peak);
    };
    std::ranges::sort(uses, [&](const memory_use& a, const memory_use& b) {
      return weight(a) != weight(b) ? weight(a) > weight(b)
                                    : std::tie(a.owner, a.category, a.device) <
                                          std::tie(b.owner, b.category, b.device);
    });
  };
  order(out.owners);
  std::ranges::sort(out.devices, [](const device_memory& a, const device_memory& b) {
    return std::tie(b.total.peak_bytes, a.total.device) <
           std::tie(a.total.peak_bytes, b.total.device);
  });
  for (device_memory& each : out.devices) {
    order(each.categories);
  }
  if (out.estimated) {
    out.notes.push_back(text({"More blocks were live than max_allocation_records, so the figures "
                              "for those below ",
                              size_text(books.coarsest_grain), " are estimated from a sample."}));
  }
  if (books.owners.size() > owner_table::max_owners) {
    out.notes.push_back(
        text({"While ", owner_table::max_owners, " owners held memory, more were counted as ",
              quoted{owner_table::other_owners}, "."}));
  }
  if (books.names.forgotten != 0) {
    out.notes.push_back(text({"Owners that held nothing and made room for new ones, and so count "
                              "only in their categories: ",
                              books.names.forgotten, "."}));
  }
  if (books.refused != 0) {
    out.notes.push_back(text({books.refused,
                              " blocks are left out: their sizes are impossible, or "
                              "their devices came after the first ",
                              ledger::max_devices, "."}));
  }
  return out;
}

} // namespace tensorvigil::detail::memory
