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

#include <tensorvigil/analyze/diff/digest.hpp>
#include <tensorvigil/analyze/diff/name_pattern.hpp>
#include <tensorvigil/analyze/diff/pairing.hpp>

namespace tensorvigil::detail::diffing {

/// Pairs names by what their first tensors hold. The tensor that matters most, the one that
/// departs, may resemble nothing; so the pairs that are found also serve to place those that are
/// not.
class content_matcher {
public:
  /// `tolerance` is the noise that statistics may have and still be the same.
  content_matcher(pairing& plan, double tolerance) noexcept : plan_(plan), tolerance_(tolerance) {}

  /// `digest_of(entry)` gives an optional digest.
  void match(const auto& digest_of) {
    const auto gather = [&](std::vector<named_series>& side, std::vector<candidate>& out) {
      for (named_series& each : side) {
        if (!each.paired) {
          out.push_back({&each});
        }
      }
    };
    gather(plan_.reference, theirs_);
    gather(plan_.run, ours_);
    const auto measure = [&](std::vector<candidate>& side, const std::vector<candidate>& others) {
      for (candidate& each : side) {
        const auto fits = [&](const candidate& other) { return same_extents(each, other); };
        if (std::ranges::any_of(others, fits)) {
          each.figures = digest_of(each.named->first());
        }
      }
    };
    measure(theirs_, ours_);
    measure(ours_, theirs_);
    link_nearest();
    link_by_analogy();
    link_by_position();
  }

private:
  static constexpr double unrelated = 1e9;

  struct candidate {
    named_series* named;
    std::optional<digest> figures = {};
    double nearest = unrelated;

    [[nodiscard]] const axes& shape() const noexcept {
      return named->first().layout.shape;
    }
  };

  /// Transposed shapes too, so that such a tensor is found and not passed over.
  static bool same_extents(const candidate& a, const candidate& b) {
    const axes x = squeezed(a.shape());
    const axes y = squeezed(b.shape());
    return comparable(x, y) || std::is_permutation(x.begin(), x.end(), y.begin(), y.end());
  }

  /// Constant tensors resemble too many others.
  [[nodiscard]] double distance(const candidate& theirs, const candidate& ours) const {
    if (!theirs.figures || !ours.figures || !same_extents(theirs, ours)) {
      return unrelated;
    }
    const digest& a = *theirs.figures;
    const digest& b = *ours.figures;
    if ((a.range && a.constant()) || (b.range && b.constant())) {
      return unrelated;
    }
    const std::optional<double> apart = fingerprint_distance(a, b);
    // A few values may point the same way by chance.
    const double near = count_of(theirs.shape()) < 16 ? tolerance_ : 0.3;
    if (apart && *apart <= near) {
      return *apart;
    }
    const double statistics = statistic_distance(a, b).value_or(unrelated);
    return statistics <= (apart ? 1e-6 : tolerance_) ? 1 + statistics : unrelated;
  }

  /// Only tensors that are each other's nearest: neighbours in a residual stream are all alike.
  void link_nearest() {
    for (candidate& a : theirs_) {
      for (candidate& b : ours_) {
        const double apart = distance(a, b);
        a.nearest = std::min(a.nearest, apart);
        b.nearest = std::min(b.nearest, apart);
      }
    }
    for (std::size_t i = 0; i < theirs_.size(); ++i) {
      for (std::size_t j = 0; j < ours_.size() && theirs_[i].nearest < unrelated; ++j) {
        if (both_free(i, j) && theirs_[i].nearest == ours_[j].nearest &&
            distance(theirs_[i], ours_[j]) <= ours_[j].nearest) {
          plan_.link(*theirs_[i].named, *ours_[j].named, tensor_comparison::match::content);
          links_.emplace_back(i, j);
        }
      }
    }
  }

  /// A name as the text around its first number, and that number.
  static std::optional<std::pair<std::string, std::int64_t>> numbered(const candidate& each) {
    const std::string_view name = each.named->first().name;
    const std::size_t start = std::min(name.find_first_of(decimal_digits), name.size());
    std::string_view rest = name.substr(start);
    const std::optional<std::int64_t> number = name_pattern::take_number(rest);
    if (!number) {
      return std::nullopt;
    }
    return std::pair(text({name.substr(0, start), "{}", rest}), *number);
  }

  /// If "layers.0.out" is "l_out-0", then "layers.5.out" is "l_out-5". A name such as "node_7",
  /// whose partners follow no one rule, says nothing.
  void link_by_analogy() {
    using rule = std::optional<std::pair<std::string, std::int64_t>>;
    std::map<std::string, rule> rules;
    for (const auto& [i, j] : links_) {
      const auto a = numbered(theirs_[i]);
      const auto b = numbered(ours_[j]);
      if (a && b) {
        const rule seen = std::pair(b->first, b->second - a->second);
        rule& known = rules.emplace(a->first, seen).first->second;
        known = known == seen ? seen : std::nullopt;
      }
    }
    std::map<rule, std::size_t> places;
    for (std::size_t j = 0; j < ours_.size(); ++j) {
      places.emplace(numbered(ours_[j]), j);
    }
    for (std::size_t i = 0; i < theirs_.size(); ++i) {
      const auto a = numbered(theirs_[i]);
      const rule known = a ? rules[a->first] : std::nullopt;
      if (a && known) {
        const auto place = places.find(std::pair(known->first, a->second + known->second));
        if (place != places.end()) {
          link_if_free(i, place->second);
        }
      }
    }
  }

  /// If the two lists are as long and every pair so far has one place in both, so do the rest.
  void link_by_position() {
    const auto aligned = [](const auto& link) { return link.first == link.second; };
    if (theirs_.size() == ours_.size() && !links_.empty() && std::ranges::all_of(links_, aligned)) {
      for (std::size_t i = 0; i < theirs_.size(); ++i) {
        link_if_free(i, i);
      }
    }
  }

  void link_if_free(std::size_t i, std::size_t j) {
    if (both_free(i, j) && same_extents(theirs_[i], ours_[j])) {
      plan_.link(*theirs_[i].named, *ours_[j].named, tensor_comparison::match::position);
    }
  }

  [[nodiscard]] bool both_free(std::size_t i, std::size_t j) const noexcept {
    return !theirs_[i].named->paired && !ours_[j].named->paired;
  }

  pairing& plan_;
  double tolerance_;
  std::vector<candidate> theirs_;
  std::vector<candidate> ours_;
  std::vector<std::pair<std::size_t, std::size_t>> links_; // by content
};

} // namespace tensorvigil::detail::diffing
