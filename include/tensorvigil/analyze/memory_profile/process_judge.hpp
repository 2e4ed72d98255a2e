#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include <tensorvigil/analyze/memory_profile/ledger.hpp>
#include <tensorvigil/analyze/memory_profile/rates.hpp>
#include <tensorvigil/detect/detail/windows.hpp>

namespace tensorvigil::detail::memory {

/// Finds growth that has no owner, in a figure for the whole process.
class process_judge {
public:
  /// Growth of less than `least` bytes is not worth a finding.
  void add(double bytes, std::string_view site, double least, double allowance, const ledger& books,
           const moment& now, std::vector<finding>& out) {
    const std::optional<double> floor = window_.add(bytes);
    if (!floor) {
      return;
    }
    const bool risen = trend_.add(*floor, now);
    tracked_at_onset_ = trend_.rises() <= 1 ? tracked_floor(books) : tracked_at_onset_;
    const double unowned =
        trend_.growth() - std::max(tracked_floor(books) - tracked_at_onset_, 0.0);
    if (!risen || unowned < least || unowned < trend_.growth() / 2) {
      return;
    }
    // Whatever keeps a leak's blocks takes memory too, which is no second leak. So this also waits
    // for an owner that is about to be named.
    const severity level = unowned > allowance ? severity::high : severity::low;
    const auto covers = [&](const account& each) {
      const auto emerging = [](const trend& its) { return its.rises() > 1 && !its.steady(); };
      return each.told >= level
                 ? std::ranges::any_of(each.trends, &trend::steady)
                 : level == severity::low && (emerging(each.trends[0]) || emerging(each.trends[1]));
    };
    if (level > told_ && std::ranges::none_of(books.owners, covers)) {
      told_ = level;
      out.push_back(write_up(site, !books.devices.empty()));
    }
  }

private:
  /// What the ledger has held throughout the open window, which leaves out what is in flight.
  static double tracked_floor(const ledger& books) noexcept {
    double sum = 0;
    for (const device_accounts& each : books.devices) {
      sum += static_cast<double>(std::max(each.whole.floors[0].bytes, each.whole.floors[1].bytes));
    }
    return sum;
  }

  [[nodiscard]] TENSORVIGIL_COLD finding write_up(std::string_view site, bool tracked) const {
    const rates all = rates{}.add(trend_);
    finding found{
        .kind = "memory_leak", .severity = told_, .site = std::string(site), .role = role::scalar};
    found.message = text({"has grown by ", all.wording(), ", and has not come back.",
                          tracked ? " The reported allocations do not account for it." : ""});
    found.advice = "To find its owner, report more allocations, as with tv::tracked_allocator. If "
                   "it is a cache, set memory_profile's allowance to its limit.";
    all.give_evidence(found, trend_.top().bytes);
    return found;
  }

  tumbling_window<trend::window, 0> window_;
  trend trend_;
  double tracked_at_onset_ = 0;
  severity told_ = severity::info;
};

} // namespace tensorvigil::detail::memory
