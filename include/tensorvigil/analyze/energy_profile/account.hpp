#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/energy_profile/meter.hpp>
#include <tensorvigil/core/float_format.hpp>
#include <tensorvigil/core/text.hpp>

namespace tensorvigil::detail::energy {

/// Where a run stands, or how far it came.
struct progress {
  double seconds = 0;
  std::uint64_t steps = 0;
  std::uint64_t tokens = 0;

  void add(const progress& from, const progress& to) noexcept {
    seconds += to.seconds - from.seconds;
    steps += to.steps - from.steps;
    tokens += to.tokens - from.tokens;
  }
};

/// Joules, with the part of the run that drew them.
struct tally {
  double joules = 0;
  progress over = {};
};

/// Follows one meter. An interval whose joules are unknown is left out together with its seconds,
/// steps and tokens, so the rates stay true and the total is never too high.
class account {
public:
  explicit account(std::shared_ptr<const meter> followed) : meter_(std::move(followed)) {}

  /// Adds a sentence to `news` the first time that each kind of thing goes wrong.
  void read(const progress& now, std::vector<std::string>& news) {
    reading got = meter_->read();
    if (got.value && (!is_finite(*got.value) || *got.value < 0)) {
      got = {.failure = text({"it gave ", *got.value})};
    }
    if (!got.value) {
      if (!std::exchange(failed_, true)) {
        news.push_back(text({quoted{info().name}, " gave no reading at ", now.seconds, " s, as ",
                             got.failure, "."}));
      }
      // A counter makes up for the gap when it is back. A sensor cannot.
      last_ = info().gives_watts ? std::nullopt : last_;
    } else {
      if (const auto joules = last_ ? joules_until(*got.value, now, news) : std::nullopt) {
        whole_.joules += *joules;
        whole_.over.add(last_at_, now);
        covered_ = true;
      } else {
        skipped_ = skipped_ || tried_;
      }
      last_ = got.value;
      last_at_ = now;
    }
    tried_ = true;
    current_ = got.value.has_value();
  }

  [[nodiscard]] const meter_info& info() const noexcept {
    return meter_->info;
  }

  [[nodiscard]] const tally& whole() const noexcept {
    return whole_;
  }

  /// A counter that stands still, as some do in virtual machines, has not measured 0 J.
  [[nodiscard]] bool has_figure() const noexcept {
    return info().gives_watts ? covered_ : whole_.joules > 0;
  }

  [[nodiscard]] bool has_gaps() const noexcept {
    return skipped_ || !current_;
  }

  [[nodiscard]] bool is_stuck() const noexcept {
    return covered_ && !has_figure();
  }

  [[nodiscard]] energy_basis basis() const noexcept {
    return info().gives_watts || has_gaps() || overrun_ ? energy_basis::estimated : info().basis;
  }

private:
  std::optional<double> joules_until(double value, const progress& now,
                                     std::vector<std::string>& news) {
    const double seconds = now.seconds - last_at_.seconds;
    if (info().gives_watts) {
      return (*last_ + value) / 2 * seconds;
    }
    // A counter that fell may have been misread. It counts again once it rises without leaping
    // back.
    if (fell_from_ && value >= *last_ &&
        (value == *last_ || value >= *std::exchange(fell_from_, std::nullopt))) {
      return std::nullopt;
    }
    double joules = value - *last_;
    const std::optional<wrapping>& wraps = info().wraps;
    if (joules < 0) {
      // It was reset, unless the hardware could have drawn what a wrap implies, with 1 s to spare.
      if (!wraps || joules + wraps->joules > wraps->max_watts * (seconds + 1)) {
        fell_from_ = fell_from_.value_or(*last_);
        if (!std::exchange(reset_, true)) {
          news.push_back(text({quoted{info().name}, " fell from ", *last_, " J to ", value,
                               " J at ", now.seconds, " s. That is taken as a reset."}));
        }
        return std::nullopt;
      }
      joules += wraps->joules;
    }
    if (wraps && joules + wraps->joules <= wraps->max_watts * seconds &&
        !std::exchange(overrun_, true)) {
      news.push_back(text({quoted{info().name}, " went unread for ", seconds, " s. At up to ",
                           wraps->max_watts, " W it could have wrapped unseen, and its figures ",
                           "would be too low by ", wraps->joules, " J each time."}));
    }
    return joules;
  }

  std::shared_ptr<const meter> meter_;
  tally whole_;
  std::optional<double> last_;
  progress last_at_;
  std::optional<double> fell_from_; // until the counter next rises
  bool tried_ = false;
  bool current_ = false; // the latest reading succeeded
  bool covered_ = false; // some interval was counted
  bool skipped_ = false; // and some was not
  bool failed_ = false;
  bool reset_ = false;
  bool overrun_ = false;
};

} // namespace tensorvigil::detail::energy
