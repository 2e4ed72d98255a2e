#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/energy_profile/account.hpp>
#include <tensorvigil/analyze/energy_profile/result.hpp>
#include <tensorvigil/core/text.hpp>

namespace tensorvigil::detail::energy {

inline energy_use use_of(const tally& drawn, energy_basis basis) {
  const auto per = [&](auto count) {
    return count > 0
               ? std::optional(energy_figure{drawn.joules / static_cast<double>(count), basis})
               : std::nullopt;
  };
  return {{}, per(1), per(drawn.over.steps), per(drawn.over.tokens), per(drawn.over.seconds)};
}

/// A sum is measured only if all of its terms are.
inline energy_use sum_of(const std::vector<energy_use>& uses) {
  energy_use sum{.source = "all"};
  for (const auto figure : {&energy_use::joules, &energy_use::joules_per_step,
                            &energy_use::joules_per_token, &energy_use::watts}) {
    energy_figure total{0, energy_basis::measured};
    for (const energy_use& each : uses) {
      const energy_figure term = (each.*figure).value_or(energy_figure{0, energy_basis::estimated});
      total = {total.value + term.value, std::max(total.basis, term.basis)};
      sum.*figure = each.*figure || sum.*figure ? std::optional(total) : std::nullopt;
    }
  }
  return sum;
}

/// The accounts of all the meters. A copy follows the same meters on its own.
class ledger {
public:
  ledger() = default;

  explicit ledger(inventory found) : events_(std::move(found.problems)) {
    for (const auto& each : found.meters) {
      const std::string& name = each->info.name;
      if (std::any_of(accounts_.begin(), accounts_.end(),
                      [&](const account& other) { return other.info().name == name; })) {
        events_.push_back(text({quoted{name}, " is given twice, and only the first counts."}));
      } else {
        accounts_.emplace_back(each);
      }
    }
    if (accounts_.empty() && events_.empty()) {
      events_.emplace_back("No source was given.");
    }
    windows_.resize(accounts_.size());
  }

  [[nodiscard]] bool empty() const noexcept {
    return accounts_.empty();
  }

  /// What has gone wrong, in order. Each meter adds three at most.
  [[nodiscard]] const std::vector<std::string>& events() const noexcept {
    return events_;
  }

  void read(const progress& now) {
    for (account& each : accounts_) {
      each.read(now, events_);
    }
  }

  [[nodiscard]] std::optional<energy_figure> joules() const {
    return sum_of(uses()).joules;
  }

  /// Since the last call. It is empty where a meter drops out, as that would look like a dip.
  energy_use take_window() {
    std::vector<energy_use> uses;
    bool whole = true;
    for (std::size_t i = 0; i < accounts_.size(); ++i) {
      const tally& now = accounts_[i].whole();
      window& past = windows_[i];
      tally drawn{now.joules - past.until.joules};
      drawn.over.add(past.until.over, now.over);
      const bool followed = accounts_[i].has_figure() && drawn.over.seconds > 0;
      if (followed) {
        uses.push_back(use_of(drawn, accounts_[i].basis()));
      }
      whole = whole && (followed || !past.followed);
      past = {now, followed};
    }
    return whole ? sum_of(uses) : energy_use{};
  }

  void fill(energy_result& out) const {
    out.sources = uses();
    out.total = sum_of(out.sources);
    out.notes = events_;
    for (const account& each : accounts_) {
      const meter_info& info = each.info();
      const auto note = [&](fragment what) {
        out.notes.push_back(text({quoted{info.name}, what}));
      };
      if (each.is_stuck()) {
        note(text({" did not advance in ", each.whole().over.seconds, " s, and is left out."}));
      }
      if (!each.has_figure()) {
        continue;
      }
      if (each.has_gaps()) {
        note(text({" was followed for ", each.whole().over.seconds, " s of ", out.seconds,
                   " s. Its total lacks the rest, and its rates are for that part."}));
      }
      if (info.gives_watts) {
        note(
            text({" is an estimate, integrated from samples of ", name_of(info.basis), " power."}));
      } else if (info.basis == energy_basis::estimated) {
        note(" is an estimate, as its callback says.");
      }
    }
  }

private:
  struct window {
    tally until;
    bool followed = false;
  };

  [[nodiscard]] std::vector<energy_use> uses() const {
    std::vector<energy_use> out;
    for (const account& each : accounts_) {
      if (each.has_figure()) {
        out.emplace_back(use_of(each.whole(), each.basis())).source = each.info().name;
      }
    }
    return out;
  }

  std::vector<account> accounts_;
  std::vector<window> windows_; // one for each account
  std::vector<std::string> events_;
};

} // namespace tensorvigil::detail::energy
