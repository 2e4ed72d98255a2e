#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/memory_profile/ledger.hpp>
#include <tensorvigil/analyze/memory_profile/rates.hpp>

namespace tensorvigil::detail::memory {

inline role role_of(memory_category category) noexcept {
  switch (category) {
  case memory_category::activations:
    return role::activation;
  case memory_category::gradients:
    return role::gradient;
  case memory_category::weights:
    return role::parameter;
  default:
    return role::scalar;
  }
}

/// A finding about an owner stands at its name.
inline finding finding_at(const account& where, const char* kind, severity level) {
  return {.kind = kind,
          .severity = level,
          .site = where.owner ? std::string(shown_owner(*where.owner))
                              : text({"memory.", name_of(where.category)}),
          .role = where.owner ? role_of(where.category) : role::scalar};
}

/// Finds the accounts that only grow. Until a cache is full, no measurement tells it from a leak,
/// so growth is Low until it has gone on for longer, or has become larger, than a cache's may.
/// One that is tagged as a cache is expected to grow, as far as the allowance.
class leak_judge {
public:
  struct limits {
    double allowance;
    std::uint64_t patience;
    double seconds;
    double large_bytes;
  };

  /// Ends a window of one timescale.
  void close_window(ledger& books, std::size_t scale, const moment& now, const limits& bounds,
                    std::vector<finding>& out) {
    std::vector<suspect> suspects;
    const auto follow = [&](account& each) {
      moment when = now;
      when.blocks = each.floors[scale].blocks;
      const auto floor = static_cast<double>(std::exchange(each.floors[scale], each.kept).bytes);
      return each.trends[scale].add(floor, when);
    };
    for (account& each : books.owners) {
      if (follow(each)) {
        suspects.push_back({&each, &each.trends[scale]});
      }
    }
    for (device_accounts& device : books.devices) {
      follow(device.whole);
      for (account& each : device.categories) {
        if (follow(each) && is_spread(books, each, scale)) {
          suspects.push_back({&each, &each.trends[scale]});
        }
      }
    }
    causes_.resize(2 * books.devices.size());
    std::ranges::sort(suspects, [](const suspect& a, const suspect& b) {
      return a.group() != b.group() ? a.group() < b.group()
                                    : a.rising->growth() > b.rising->growth();
    });
    for (auto first = suspects.begin(); first != suspects.end();) {
      const auto last = std::find_if(first, suspects.end(), [&](const suspect& each) {
        return each.group() != first->group();
      });
      judge({first, last}, books.devices[first->held->device], now, bounds, out);
      first = last;
    }
  }

private:
  struct suspect {
    account* held;
    const trend* rising;

    [[nodiscard]] bool is_cache() const noexcept {
      return held->category == memory_category::cache;
    }

    /// A cache that is copied into ever larger blocks frees the old ones. A leak frees none.
    [[nodiscard]] bool piles_up() const noexcept {
      return !is_cache() &&
             rising->top().when.blocks >= rising->onset().when.blocks + rising->rises() - 1;
    }

    /// The suspects of one group are taken to have one cause, as the tensors of a graph have.
    [[nodiscard]] std::size_t group() const noexcept {
      return 2 * std::size_t{held->device} + (piles_up() ? 1 : 0);
    }
  };

  /// By severity, the round of a group's latest finding.
  using cause = std::array<std::uint64_t, 5>;

  /// Whether a category grows and its owners do not, as when each request is an owner.
  static bool is_spread(const ledger& books, const account& category, std::size_t scale) {
    double owned = 0;
    for (const account& each : books.owners) {
      if (each.device == category.device && each.category == category.category) {
        owned += each.trends[scale].rises() > 2 ? each.trends[scale].growth() : 0;
      }
    }
    return owned < category.trends[scale].growth() / 2;
  }

  static severity level_of(const suspect& each, double growth, double of_caches,
                           const limits& bounds) {
    const moment& from = each.rising->onset().when;
    const moment& to = each.rising->top().when;
    const double seconds = 1e-9 * static_cast<double>(to.nanoseconds - from.nanoseconds);
    // Long windows or slow steps must not make a few rises look lasting.
    const bool lasting =
        each.rising->rises() > trend::window &&
        (to.requests - from.requests > bounds.patience || seconds >= bounds.seconds);
    if (growth > bounds.allowance) {
      return severity::high;
    }
    if (each.is_cache() || growth - of_caches < bounds.large_bytes) {
      return each.piles_up() ? severity::low : severity::info;
    }
    return each.piles_up() && lasting && !each.rising->slowing() ? severity::medium : severity::low;
  }

  void judge(std::span<const suspect> group, const device_accounts& device, const moment& now,
             const limits& bounds, std::vector<finding>& out) {
    double growth = 0;
    double of_caches = 0;
    for (const suspect& each : group) {
      growth += each.rising->growth();
      of_caches += each.is_cache() ? each.rising->growth() : 0;
    }
    cause& said = causes_[group.front().group()];
    for (const severity level : {severity::high, severity::medium, severity::low}) {
      const auto rank = static_cast<std::ptrdiff_t>(level);
      const std::uint64_t covered = *std::max_element(said.begin() + rank, said.end());
      std::vector<suspect> fresh;
      for (const suspect& each : group) {
        if (level_of(each, growth, of_caches, bounds) == level && each.held->told < level) {
          each.held->told = level;
          // What was already growing when a finding was raised is a part of that one.
          if (each.rising->onset().when.round() > covered) {
            fresh.push_back(each);
          }
        }
      }
      if (!fresh.empty()) {
        said[static_cast<std::size_t>(level)] = now.round();
        out.push_back(write_up(fresh, level, device));
      }
    }
  }

  static const char* advice_for(const suspect& main) noexcept {
    if (main.is_cache()) {
      return "It is tagged as a cache. Check that it evicts, and set memory_profile's allowance to "
             "its limit.";
    }
    return main.piles_up()
               ? "Its blocks pile up. Look for what keeps them, such as a list of outputs, or a "
                 "loss that was not detached and so keeps its graph. If it is a cache that is "
                 "still filling, tag it as one."
               : "Its blocks are replaced by ever larger ones, as those of a cache or a history "
                 "are. If that has a limit, set memory_profile's allowance to it.";
  }

  TENSORVIGIL_COLD static finding write_up(std::span<const suspect> group, severity level,
                                           const device_accounts& device) {
    const suspect& main = group.front();
    rates all;
    for (const suspect& each : group) {
      all.add(*each.rising);
    }
    finding found = finding_at(*main.held, "memory_leak", level);
    found.message =
        text({main.held->owner ? "" : "has many owners, and ", "holds ever more memory on ",
              device_text(device.name), ": it has grown by ", rates{}.add(*main.rising).wording(),
              ", and has not come back."});
    if (group.size() > 1) {
      append(found.message, {" With ", quoted{finding_at(*group[1].held, "", level).site}});
      if (group.size() > 2) {
        append(found.message, {" and ", group.size() - 2, " more"});
      }
      append(found.message, {", that is ", all.wording(), "."});
    }
    found.advice = advice_for(main);
    all.give_evidence(found, static_cast<double>(device.whole.live.bytes));
    found.add_evidence("owners", static_cast<double>(group.size()));
    return found;
  }

  std::vector<cause> causes_; // by group
};

} // namespace tensorvigil::detail::memory
