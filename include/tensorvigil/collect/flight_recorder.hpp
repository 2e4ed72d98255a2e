#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/core/grown_to.hpp>

namespace tensorvigil::collect {

/// Keeps the latest probes in a ring, and gives each finding those that led up to it: the last few
/// before it, and the earlier steps of its site, of the input at fault and of the loss.
struct flight_recorder {
  static constexpr auto kind = policy_kind::collector;
  static constexpr auto group = feature_group::tensor_inspection;
  static constexpr need needs = need::extrema;
  static constexpr need intermediate_needs = need::extrema;

  std::size_t capacity = 16'384; ///< probes, of 48 bytes each, of all requests together
  std::size_t steps = 8;         ///< how far back a site is followed
  std::size_t probes = 8;        ///< how many of the very latest are given, whatever their site

  [[nodiscard]] constexpr std::string_view problem() const noexcept {
    return capacity == 0 ? "flight_recorder: capacity must be at least 1." : "";
  }

  class state;
};

class flight_recorder::state {
public:
  explicit state(const flight_recorder& settings) : settings_(settings) {
    ring_.reserve(settings.capacity); // so that no probe on a known site allocates
  }

  void on_tensor(const tensor_event& event) {
    add(event.site, event.run, event.shown(event.stats.abs_max()),
        event.stats.non_finite.without(event.hints.expected).total());
  }

  void on_scalar(const scalar_event& event) {
    const bool finite = is_finite(event.value);
    add(event.site, event.run, finite ? std::optional(event.value) : std::nullopt, finite ? 0 : 1);
  }

  TENSORVIGIL_COLD void annotate(finding& found, const run_state& run) const {
    // A site may repeat within a step, so each of the three has room for two probes a step.
    const std::size_t most = settings_.probes + 6 * (settings_.steps + 1);
    std::size_t seen = 0;
    found.history.clear();
    for (std::size_t age = 1; age <= ring_.size() && found.history.size() < most; ++age) {
      const entry& each = ring_[(next_ + ring_.size() - age) % ring_.size()];
      if (each.request != run.request) {
        continue;
      }
      const std::string& name = names_[each.site];
      const bool followed = (name == found.site && each.role == found.role) ||
                            (found.cause && name == found.cause->input) ||
                            (each.role == role::scalar && name == "loss");
      if (++seen <= settings_.probes || (followed && run.step - each.step <= settings_.steps)) {
        found.history.push_back({each.step, name, each.role, each.figure, each.non_finite});
      }
    }
    std::ranges::reverse(found.history);
  }

private:
  struct entry {
    std::uint64_t request;
    std::uint64_t step;
    std::uint64_t non_finite;
    std::optional<double> figure;
    site_id site;
    tensorvigil::role role;
  };

  void add(const site& where, const run_state& run, std::optional<double> figure,
           std::uint64_t non_finite) {
    if (!where.tracked()) {
      return;
    }
    if (std::string& name = detail::grown_to(names_, where.id); name.empty()) {
      name = where.name;
    }
    detail::grown_to(ring_, next_) = {run.request, run.step, non_finite,
                                      figure,      where.id, where.role};
    next_ = next_ + 1 == settings_.capacity ? 0 : next_ + 1;
  }

  flight_recorder settings_;
  std::vector<entry> ring_;
  std::size_t next_ = 0;
  std::vector<std::string> names_; // by site
};

} // namespace tensorvigil::collect
