#pragma once

#include <atomic>
#include <concepts>
#include <cstdint>
#include <cstdlib>
#include <list>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/limits.hpp>
#include <tensorvigil/core/log_sink.hpp>
#include <tensorvigil/core/rate_limiter.hpp>
#include <tensorvigil/core/reporter.hpp>
#include <tensorvigil/core/snapshot.hpp>
#include <tensorvigil/core/statistics.hpp>
#include <tensorvigil/core/text.hpp>
#include <tensorvigil/pipeline/configure.hpp>
#include <tensorvigil/pipeline/lock.hpp>
#include <tensorvigil/pipeline/states.hpp>

namespace tensorvigil::detail {

template <class Policy, role Role, bool Intermediate>
inline constexpr need needs_at =
    Intermediate ? intermediate_needs_of<Policy>() : needs_of<Policy>(Role);

template <class Plan, class... Policies>
using observing_mutex =
    std::conditional_t<(lacks<state_of<Policies>, on_allocation_handler> && ...),
                       typename Plan::mutex, owned_mutex<typename Plan::mutex>>;

/// What a pipeline and all of its scopes share.
///
/// There are two locks, and no thread takes `acting` while it holds `observing`. Actions and the
/// log sink may thus be slow, or take a snapshot, while other requests go on being probed.
template <class Plan, class = typename Plan::policies>
struct hub;

template <class Plan, class... Policies>
struct hub<Plan, list<Policies...>> {
  using policies = list<Policies...>;

  template <class Source, class... Settings>
  TENSORVIGIL_COLD hub(const log_sink& log, const limits& bounds, const Source& source,
                       const Settings&... settings)
      : actions{log, bounds}, books{site_table(bounds.max_sites), finding_log(bounds.max_findings)},
        shared(std::in_place, settings...), pristine(std::in_place, settings...) {
    (refuse(problem_in(settings)), ...);
    if (!is_finite(bounds.sampling_rate) || bounds.sampling_rate < 0 || bounds.sampling_rate > 1) {
      notify(severity::high, "limits: sampling_rate must be a number from 0 to 1. It stays 1.");
      actions.bounds.sampling_rate = 1;
    }
    if constexpr (std::same_as<Source, debug_config>) {
      configure(source);
    } else if constexpr (config_source<Source>) {
      configure(source.load(actions.sink));
    } else if (const char* const file = std::getenv("TENSORVIGIL_CONFIG");
               file != nullptr && *file != 0) {
      notify(severity::medium, "TENSORVIGIL_CONFIG is set, but this pipeline reads no file. Pass "
                               "tv::config_file{} among its settings.");
    }
  }

  TENSORVIGIL_COLD ~hub() = default;

  template <class Policy>
  [[nodiscard]] TENSORVIGIL_INLINE bool is_on() const noexcept {
    return !overlaps(group_of<Policy>, switched_off);
  }

  /// What the policies that are on need of a role, and may have.
  template <role Role, bool Intermediate>
  [[nodiscard]] TENSORVIGIL_INLINE need wanted(bool sampled) const noexcept {
    constexpr need impersonal =
        need::cheap | need::histogram | need::channel_moments | need::sketch;
    const need costly =
        actions.bounds.statistics_only ? impersonal : need::everything | need::fingerprint;
    return (need::nothing | ... |
            (is_on<Policies>() ? needs_at<Policies, Role, Intermediate> : need::nothing)) &
           (sampled ? costly : need::cheap);
  }

  /// Logs something about the pipeline itself.
  TENSORVIGIL_COLD void notify(severity level, std::string_view message) {
    const held lock(acting);
    actions.sink.write(level, message);
  }

  /// The caller holds `observing`.
  TENSORVIGIL_COLD const run_fact& set_fact(const command& order) {
    auto fact = facts.begin();
    while (fact != facts.end() && fact->key != order.key) {
      ++fact;
    }
    run_fact& entry = fact == facts.end() ? facts.emplace_back() : *fact;
    entry.key = order.key;
    entry.value = text({order.number ? fragment(number{bits_of(*order.number), 0}) : order.text});
    if (order.whole) {
      append_integer(entry.value, *order.whole, order.flag);
    }
    return entry;
  }

  /// The caller holds `observing`.
  [[nodiscard]] run_snapshot snapshot(const run_state& run, bool stopped) const {
    run_snapshot copy{.run = run,
                      .stopped = stopped,
                      .findings = books.findings.kept(),
                      .sites = books.sites.tracked(),
                      .untracked_probes =
                          books.sites.overflow().probes - books.sites.overflow().skipped,
                      .skipped_probes = books.sites.overflow().skipped,
                      .unsampled_steps = unsampled_steps,
                      .actions_withheld = actions_withheld.load(std::memory_order_relaxed),
                      .unwatched_requests = unwatched_requests,
                      .run_info = {facts.begin(), facts.end()}};
    copy.findings_dropped = books.findings.raised() - copy.findings.size();
    for (const site_record& record : copy.sites) {
      copy.skipped_probes += record.skipped;
    }
    return copy;
  }

  observing_mutex<Plan, Policies...> observing; ///< guards all but the actions and the sink
  typename Plan::mutex acting;
  action_context actions;
  rate_limiter limiters[sizeof...(Policies)];
  std::atomic<std::uint64_t> actions_withheld{0};
  std::uint64_t unsampled_steps = 0;
  std::uint64_t requests = 0;
  std::uint64_t unwatched_requests = 0;
  std::uint64_t watch_period = 1;
  feature_group switched_off = feature_group::none;
  ledger books;
  states<policies, false> shared;
  states<policies, true> pristine; ///< what a new scope starts from
  std::list<run_fact> facts;
  [[no_unique_address]] std::conditional_t<(lacks<state_of<Policies>, read_gauges_handler> && ...),
                                           not_given, gauges> readings;
  statistics all_finite{.measured = need::non_finite}; ///< but for its count
  std::list<statistics> spare; ///< records whose histograms and channels have their storage

private:
  template <class Config>
  void configure(const Config& config) {
    if (const std::string problem = config.problem(); !problem.empty()) {
      notify(severity::high, text({"The configuration is not used: ", problem}));
      actions.bounds.statistics_only = actions.bounds.statistics_only || config.statistics_only;
      return;
    }
    switched_off =
        groups_switched_off(config, (feature_group::none | ... | group_of<Policies>), actions.sink);
    override_limits(actions.bounds, config);
    books.sites.set_capacity(actions.bounds.max_sites);
    shared.configure(config);
    pristine.configure(config);
  }

  void refuse(std::string_view problem) {
    if (!problem.empty()) {
      notify(severity::high, text({problem, " That policy keeps its default settings."}));
    }
  }
};

} // namespace tensorvigil::detail
