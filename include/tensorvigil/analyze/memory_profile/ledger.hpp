#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/memory_profile/account.hpp>
#include <tensorvigil/analyze/memory_profile/block_table.hpp>
#include <tensorvigil/analyze/memory_profile/owner_table.hpp>
#include <tensorvigil/config/memory_profiling_config.hpp>
#include <tensorvigil/core/event.hpp>

namespace tensorvigil::detail::memory {

/// Books each block to its owner, its category and its device.
///
/// With more blocks than records, it keeps a sample. A block smaller than the grain is kept with a
/// chance of its size over the grain, and counted as a whole grain. That leaves every sum unbiased,
/// and large blocks exact.
class ledger {
public:
  static constexpr std::size_t max_devices = 64;

  std::vector<device_accounts> devices;
  std::vector<account> owners;
  owner_table names;
  std::uint64_t unknown_frees = 0;
  std::uint64_t refused = 0;        ///< blocks on devices beyond the limit, or of no possible size
  std::uint64_t coarsest_grain = 0; ///< 0 if every block has had a record

  void add(const allocation_event& event, std::uint64_t round,
           const memory_profiling_config& config) {
    const allocation_info& change = event.allocation;
    if (change.address == 0) {
      return;
    }
    const std::uint64_t bytes = change.bytes.value_or(0);
    const std::optional<std::uint16_t> device = device_called(change.tag.device, bytes != 0);
    // An address that is given out again has been freed, whether or not that was told.
    if (const std::optional<block> old =
            device ? blocks_.take(*device, change.address) : std::nullopt) {
      release(*old, !change.bytes && old->born == static_cast<std::uint32_t>(round), config);
    } else if (!change.bytes) {
      ++unknown_frees;
    }
    if (bytes != 0 && (!device || bytes > max_bytes)) {
      ++refused;
    } else if (bytes != 0) {
      acquire({change.address, bytes, bytes, static_cast<std::uint32_t>(round),
               names.index_of(change.tag, *device, owners, devices), *device, event.run.request},
              event.run, config.max_allocation_records);
    }
  }

  /// What it has not freed is kept from now on.
  void end_request(std::uint64_t request) {
    auto open = in_flight_.lower_bound({request, 0});
    for (; open != in_flight_.end() && open->first.first == request;
         open = in_flight_.erase(open)) {
      account& owner = owners[open->first.second];
      owner.kept.change({}, open->second);
      category_of(owner).kept.change({}, open->second);
    }
  }

  [[nodiscard]] std::uint64_t live_bytes() const noexcept {
    std::uint64_t sum = 0;
    for (const device_accounts& each : devices) {
      sum += each.whole.live.bytes;
    }
    return sum;
  }

private:
  static constexpr std::uint64_t max_bytes = std::uint64_t{1} << 52U;

  static holding weight_of(const block& held) noexcept {
    return {held.counted,
            held.counted == held.bytes ? 1 : (held.counted + held.bytes / 2) / held.bytes};
  }

  std::optional<std::uint16_t> device_called(std::string_view name, bool may_add) {
    const auto index = static_cast<std::uint16_t>(
        std::ranges::find(devices, name, &device_accounts::name) - devices.begin());
    if (index == devices.size()) {
      if (!may_add || index == max_devices) {
        return std::nullopt;
      }
      devices.push_back({.name = std::string(name)});
      for (std::uint8_t each = 0; each < device_accounts::category_count; ++each) {
        devices.back().categories[each].category = static_cast<memory_category>(each);
        devices.back().categories[each].device = index;
      }
    }
    return index;
  }

  account& category_of(const account& owner) noexcept {
    return devices[owner.device].categories[static_cast<std::size_t>(owner.category)];
  }

  /// Changes the three accounts that a block is in, and then calls `also(account&)` on each.
  void book(const block& held, holding out, holding in, const auto& also) {
    account& owner = owners[held.account];
    account& whole = devices[held.device].whole;
    const std::uint64_t peak = whole.peak;
    for (account* const each : {&owner, &category_of(owner), &whole}) {
      each->change(out, in, peak);
      also(*each);
    }
    // A device's floor explains the process's, which open requests are a part of.
    whole.kept.change(out, in);
    if (const auto open = in_flight_.find({held.request, held.account}); open != in_flight_.end()) {
      open->second.change(out, in);
    } else {
      owner.kept.change(out, in);
      category_of(owner).kept.change(out, in);
    }
    names.notice(owner);
  }

  void acquire(block added, const run_state& run, std::size_t max_records) {
    while (blocks_.size() >= max_records) {
      coarsen();
    }
    if (added.request != 0) {
      in_flight_.try_emplace({added.request, added.account});
    }
    const bool kept = survives(added);
    device_accounts& device = devices[added.device];
    const std::uint64_t peak = device.whole.peak;
    book(added, {}, kept ? weight_of(added) : holding{}, [&](account& each) {
      each.peak = std::max(each.peak, each.live.bytes);
      each.allocated_bytes += added.bytes;
      ++each.allocations;
    });
    if (device.whole.peak != peak) {
      device.peak_step = run.step;
      device.peak_request = run.scope;
    }
    std::size_t size = 0;
    for (const std::uint64_t limit : {1U << 10U, 10U << 10U, 100U << 10U, 1U << 20U, 10U << 20U}) {
      size += added.bytes >= limit ? 1 : 0;
    }
    ++device.sizes[size];
    if (kept) {
      blocks_.insert(added);
    }
  }

  void release(const block& held, bool short_lived, const memory_profiling_config& config) {
    book(held, weight_of(held), {}, [&](account& each) {
      each.short_lived_bytes += short_lived ? held.counted : 0;
      each.large_churn +=
          short_lived && held.bytes >= config.large_allocation_threshold ? held.counted : 0;
    });
    grain_ = blocks_.size() <= config.max_allocation_records / 8 ? 0 : grain_;
  }

  bool survives(block& held) noexcept {
    if (held.counted >= grain_) {
      return true;
    }
    random_ = random_ * 6364136223846793005U + 1442695040888963407U; // Knuth's MMIX
    const double chance = static_cast<double>(held.counted) / static_cast<double>(grain_);
    held.counted = grain_;
    return static_cast<double>(random_ >> 11U) * 0x1p-53 < chance;
  }

  /// Frees a quarter of the records, so that it is not soon needed again.
  TENSORVIGIL_COLD void coarsen() {
    for (const std::size_t wanted = blocks_.size() * 3 / 4; blocks_.size() > wanted;) {
      grain_ = std::max<std::uint64_t>(2 * grain_, 64);
      blocks_.filter([&](block& held) {
        const holding before = weight_of(held);
        const bool kept = survives(held);
        book(held, before, kept ? weight_of(held) : holding{}, [](const account&) {});
        return kept;
      });
    }
    coarsest_grain = std::max(coarsest_grain, grain_);
  }

  block_table blocks_;
  std::map<std::pair<std::uint64_t, std::uint16_t>, holding> in_flight_; // by request and account
  std::uint64_t grain_ = 0;
  std::uint64_t random_ = 1;
};

} // namespace tensorvigil::detail::memory
