#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/rank_check/tally.hpp>
#include <tensorvigil/analyze/rank_check/wording.hpp>
#include <tensorvigil/core/event.hpp>

namespace tensorvigil::detail::ranks {

struct collective_call {
  std::string what; ///< its type and name
  std::string form; ///< its dtype and shape, if they were given
  std::uint64_t step = 0;
};

/// A collective that some of its group entered, and the others never did.
struct unmet_collective {
  collective_call call;
  std::vector<std::uint32_t> waiting;
  std::vector<std::uint32_t> absent;
};

/// Matches each rank's nth collective in a group with the others' nth, as their library does. A
/// group's members are the ranks that have used it.
class collective_order {
public:
  void add(std::uint32_t rank, const collective_event& event) {
    const collective_info& next = event.collective;
    if (mismatch_ || overflowed_ ||
        (groups_.size() == max_groups && !groups_.contains(next.group))) {
      return;
    }
    auto known = groups_.find(next.group);
    known = known != groups_.end() ? known : groups_.emplace(next.group, members{}).first;
    queue& calls = known->second[rank];
    overflowed_ = calls.size() == max_ahead;
    const bool even = next.layout && !next.type.ends_with('v'); // as MPI names the ragged ones
    calls.push_back(
        {next.name == own_collective
             ? text({"tensorvigil's own ", quoted{next.type}})
             : text({quoted{next.type}, " of ", quoted{next.name},
                     next.group.empty() ? "" : text({" in group ", quoted{next.group}})}),
         even ? text({name_of(next.layout->type), " ", next.layout->shape}) : "", event.run.step});
  }

  /// Has a rank belong to the group of all, even if it is lost before its first collective.
  void enrol(std::uint32_t rank) {
    groups_[""][rank];
  }

  /// Compares and forgets what all of a group have entered. After one that is out of order, all
  /// are.
  void match() {
    for (auto& [name, group] : groups_) {
      while (!mismatch_ && !group.empty() && std::ranges::none_of(group, is_idle)) {
        compare(group);
        for (auto& [rank, calls] : group) {
          calls.pop_front();
        }
      }
    }
  }

  /// After a gap in a trace, where all the ranks stand at the end of the same step.
  void restart() noexcept {
    for (auto& [name, group] : groups_) {
      for (auto& [rank, calls] : group) {
        calls.clear();
      }
    }
  }

  /// Once all is read: the first of each group that was never met. The ranks that entered it must
  /// still agree on what it is.
  std::vector<unmet_collective> finish() {
    std::vector<unmet_collective> unmet;
    for (auto& [name, group] : groups_) {
      if (!mismatch_ && !std::ranges::all_of(group, is_idle)) {
        compare(group);
        unmet_collective& next = unmet.emplace_back();
        for (const auto& [rank, calls] : group) {
          (calls.empty() ? next.absent : next.waiting).push_back(rank);
        }
        next.call = group[next.waiting.front()].front();
      }
    }
    return mismatch_ ? std::vector<unmet_collective>() : unmet;
  }

  [[nodiscard]] const std::optional<finding>& mismatch() const noexcept {
    return mismatch_;
  }

  /// The first call that differs only in its dtype or shape. The ranks are still in step after it.
  [[nodiscard]] const std::optional<finding>& other_shape() const noexcept {
    return other_shape_;
  }

private:
  using queue = std::list<collective_call>;
  using members = std::map<std::uint32_t, queue>;

  static constexpr std::size_t max_groups = std::size_t{1} << 16U;
  static constexpr std::size_t max_ahead = std::size_t{1} << 16U;

  static bool is_idle(const members::value_type& member) noexcept {
    return member.second.empty();
  }

  static bool alike(const collective_call& a, const collective_call& b) noexcept {
    return a.what == b.what && (a.form == b.form || a.form.empty() || b.form.empty());
  }

  /// The majority's call is found by Boyer and Moore's vote, in one pass.
  void compare(const members& group) {
    const collective_call* usual = nullptr;
    std::size_t lead = 0;
    for (const auto& [rank, calls] : group) {
      if (!calls.empty()) {
        usual = lead == 0 ? &calls.front() : usual;
        lead = alike(*usual, calls.front()) ? lead + 1 : lead - 1;
      }
    }
    std::vector<std::uint32_t> agreeing;
    std::vector<std::uint32_t> odd;
    for (const auto& [rank, calls] : group) {
      if (!calls.empty()) {
        (alike(*usual, calls.front()) ? agreeing : odd).push_back(rank);
      }
    }
    const auto out_of_order = std::ranges::find_if(
        odd, [&](std::uint32_t rank) { return group.at(rank).front().what != usual->what; });
    if (out_of_order != odd.end()) {
      std::iter_swap(odd.begin(), out_of_order);
      mismatch_ = describe(odd, group.at(odd.front()).front(), agreeing, *usual);
    } else if (!odd.empty() && !other_shape_) {
      other_shape_ = describe(odd, group.at(odd.front()).front(), agreeing, *usual);
    }
  }

  static finding describe(const std::vector<std::uint32_t>& odd, const collective_call& theirs,
                          const std::vector<std::uint32_t>& agreeing,
                          const collective_call& usual) {
    finding found = about_rank("collective_mismatch", severity::critical, odd.front());
    found.step = std::min(theirs.step, usual.step);
    const std::string others =
        agreeing.size() == 1 ? text({"rank ", agreeing.front()}) : ranks_counted(agreeing.size());
    const std::string also =
        odd.size() > 1 ? text({" In all, ", odd.size(), " ranks depart."}) : "";
    if (theirs.what == usual.what) {
      found.message = text({"gave ", theirs.form, " to ", theirs.what, ", where ", others, " gave ",
                            usual.form, ".", also});
      found.advice =
          "Pad the tensor to one shape, as a short last batch needs, or use a collective "
          "that takes each rank's size.";
    } else {
      found.message = text({"entered ", theirs.what, " in step ", theirs.step, ", where ", others,
                            " entered ", usual.what, " in step ", usual.step, ".", also});
      found.advice =
          "Collectives are matched by their order alone. Look for a branch that depends on "
          "the rank or its data, or for a loop whose order is not fixed.";
    }
    found.add_evidence("ranks_departing", static_cast<double>(odd.size()));
    return found;
  }

  std::map<std::string, members, std::less<>> groups_;
  std::optional<finding> mismatch_;
  std::optional<finding> other_shape_;
  bool overflowed_ = false; // some rank is far behind, and `finish` will name it
};

} // namespace tensorvigil::detail::ranks
