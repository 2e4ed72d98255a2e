#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/memory_profile/leak_judge.hpp>

// Memory that is not lost, but is used badly.
namespace tensorvigil::detail::memory {

/// Any engine allocates its activations anew in each step, which is about its peak. Many times that
/// in large blocks is a buffer made in an inner loop.
class churn_judge {
public:
  void close_window(ledger& books, const moment& now, std::vector<finding>& out) {
    const std::uint64_t steps = now.steps - last_.steps;
    const std::uint64_t requests = now.requests - last_.requests;
    const auto rounds = static_cast<double>(std::max(steps, requests));
    const char* const unit = steps >= requests ? " a step" : " a request";
    last_ = now;
    told_.resize(books.devices.size());
    for (std::size_t index = 0; index < books.devices.size(); ++index) {
      account& whole = books.devices[index].whole;
      const auto churned = static_cast<double>(std::exchange(whole.large_churn, 0));
      const auto peak = static_cast<double>(whole.peak);
      if (told_[index] || churned <= peaks_a_round * peak * rounds) {
        continue;
      }
      told_[index] = true;
      const account& main = *std::ranges::max_element(books.owners, {}, [&](const account& each) {
        return each.device == index ? each.large_churn : 0;
      });
      finding& found = out.emplace_back(finding_at(main, "memory_churn", severity::low));
      found.message =
          text({"makes ", percent(static_cast<double>(main.large_churn) / churned),
                " of the large blocks that are allocated and soon freed on ",
                device_text(books.devices[index].name), ": ", size_text(churned / rounds), unit,
                " in all, ", about(churned / rounds / peak), " times the peak."});
      found.advice = "Allocate the buffer once and use it again, or take it from a pool.";
      found.add_evidence("churned_bytes", churned / rounds);
      found.add_evidence("peak_bytes", peak);
    }
    for (account& each : books.owners) {
      each.large_churn = 0;
    }
  }

private:
  static constexpr double peaks_a_round = 16;

  moment last_;
  std::vector<bool> told_; // by device
};

class fragmentation_judge {
public:
  std::vector<memory_fragmentation> figures;
  std::uint64_t refused = 0; ///< reports that contradict themselves

  void add(const capacity_info& now, std::uint64_t large_bytes, std::vector<finding>& out) {
    if (!now.largest_free_block) {
      return;
    }
    if (*now.largest_free_block > now.free || now.free > now.total) {
      ++refused;
      return;
    }
    const auto index = static_cast<std::size_t>(
        std::ranges::find(figures, now.device, &memory_fragmentation::device) - figures.begin());
    if (now.free == 0 || index == ledger::max_devices) {
      return;
    }
    if (index == figures.size()) {
      figures.push_back({std::string(now.device)});
      streaks_.push_back(0);
    }
    const std::uint64_t scattered = now.free - *now.largest_free_block;
    const double share = static_cast<double>(scattered) / static_cast<double>(now.free);
    figures[index].latest = share;
    figures[index].worst = std::max(figures[index].worst, share);
    // The last crumbs of a full pool are always scattered, and gathering them would gain nothing.
    const bool bad = share > 0.6 && scattered >= std::max(large_bytes, now.total / 10);
    std::uint64_t& streak = streaks_[index];
    streak = bad || streak >= trend::window ? streak + 1 : 0;
    if (streak == trend::window) {
      out.push_back(write_up(now, *now.largest_free_block, share));
    }
  }

private:
  TENSORVIGIL_COLD static finding write_up(const capacity_info& now, std::uint64_t largest,
                                           double fragmentation) {
    finding found{.kind = "memory_fragmentation",
                  .severity = severity::low,
                  .site = text({"memory", now.device.empty() ? "" : ".", now.device}),
                  .role = role::scalar};
    found.message = text({"has ", size_text(now.free), " free, but no free block larger than ",
                          size_text(largest), "."});
    found.advice = "A larger allocation cannot be served from it. Round sizes up to a few classes, "
                   "or keep blocks that live long in a pool of their own.";
    found.add_evidence("fragmentation", fragmentation);
    found.add_evidence("largest_free_block", static_cast<double>(largest));
    found.add_evidence("share",
                       static_cast<double>(now.free - largest) / static_cast<double>(now.total));
    return found;
  }

  std::vector<std::uint64_t> streaks_; // of bad reports; one that has been told never ends
};

} // namespace tensorvigil::detail::memory
