#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include <tensorvigil/analyze/rank_check/state.hpp>
#include <tensorvigil/analyze/rank_check/watch.hpp>
#include <tensorvigil/core/attributes.hpp>

namespace tensorvigil {

/// The ranks of a job, as some collective library joins them. `start` copies this rank's record,
/// and begins an all-reduce whose operation is `merge_rank_records`. `poll` is then called until
/// that is done, and `merged` gives the result. A library that can only block does it all in
/// `start`.
template <class Group>
concept rank_group =
    std::move_constructible<Group> && requires(Group& group, std::span<const std::byte> record) {
      { group.rank() } -> std::integral;
      { group.size() } -> std::integral;
      { group.start(record) } -> std::same_as<rank_progress>;
      { group.poll() } -> std::same_as<rank_progress>;
      { group.merged() } -> std::convertible_to<std::span<const std::byte>>;
    };

/// While it lives, `end_step` checks the ranks, and its `stop` is the same on all of them. Heed
/// that one, or that of `check`: a probe's is still this rank's alone.
template <rank_group Group>
class [[nodiscard]] rank_watch {
public:
  rank_watch(probe debug, rank_check::state& state, Group group)
      : watch_(debug, state, std::move(group)) {}

  /// Makes this step's check now, in the place of the one in `end_step`. Before the gradients are
  /// reduced, that stops every rank while only one has a NaN. All must call it, or none.
  verdict check() {
    return watch_.check();
  }

private:
  detail::ranks::watch<Group> watch_;
};

namespace detail::ranks {

/// That of a pipeline without `rank_check`. No rank stops for it, as the others would not know.
class [[nodiscard]] idle_watch {
public:
  // NOLINTNEXTLINE(modernize-use-equals-default): a trivial one would make its variable "unused"
  TENSORVIGIL_INLINE ~idle_watch() {}

  TENSORVIGIL_INLINE static verdict check() noexcept {
    return {};
  }
};

/// Makes the group only if there is something to check.
template <class Pipeline, class MakeGroup>
TENSORVIGIL_INLINE auto attach([[maybe_unused]] Pipeline& debug,
                               [[maybe_unused]] const MakeGroup& make_group) {
  static_assert(
      requires { typename Pipeline::scope_type; },
      "tensorvigil: ranks are attached to a pipeline, not to a request or a tv::probe.");
  static_assert(Pipeline::template names<rank_check> || !Pipeline::enabled(),
                "tensorvigil: nothing in this pipeline compares ranks. Add tv::rank_check, inside "
                "tv::when if it is optional.");
  if constexpr (Pipeline::template has<rank_check>) {
    return rank_watch(debug, debug.template get<rank_check>(), make_group());
  } else {
    return idle_watch{};
  }
}

} // namespace detail::ranks

/// Joins the ranks. Every one must call it, while no probe runs. The pipeline must outlive the
/// result.
template <class Pipeline, rank_group Group>
TENSORVIGIL_INLINE auto attach(Pipeline& debug, Group group) {
  return detail::ranks::attach(debug, [&] { return std::move(group); });
}

} // namespace tensorvigil
