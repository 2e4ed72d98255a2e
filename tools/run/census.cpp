#include "run/census.hpp"

#include <algorithm>
#include <utility>

namespace tensorvigil::tool {

using detail::text;

constexpr std::size_t max_caveats = 20;
constexpr std::size_t max_facts = 1000;

namespace {

std::string joined(const std::vector<std::string>& names) {
  std::string out;
  for (const std::string& name : names) {
    detail::append(out, {name, &name == &names.back() ? "." : ", "});
  }
  return out;
}

} // namespace

void census::on_run(const trace_header& header) {
  ++counts_.runs;
  sampled_ = header.sampling_rate < 1;
  if (sampled_) {
    note(
        text({"The trace has the tensors of ", detail::percent(header.sampling_rate),
              " of the steps, so a replay checks them only for non-finite values and shapes. ",
              header.detectors.empty() ? "No detector ran live." : "Live, every step was seen by: ",
              joined(header.detectors)}));
  }
  if (header.statistics_only) {
    note("The trace was recorded with statistics_only: its figures are within 4%, and it has no "
         "histograms.");
  }
}

void census::on_gap(const failure& what) {
  note(what.message());
}

void census::on_warning(const failure& what) {
  note(what.message());
}

void census::on_fact(const fact_event& event) {
  const auto known = std::ranges::find(counts_.facts, event.key, &run_fact::key);
  if (known != counts_.facts.end()) {
    known->value = event.value;
  } else if (counts_.facts.size() < max_facts) {
    counts_.facts.push_back({std::string(event.key), std::string(event.value)});
  } else {
    note(text({"Only the first ", max_facts, " facts about the run are listed."}));
  }
}

void census::on_tensor(const tensor_event& event) {
  count_site(event.site.name, event.site.role);
  has_tensors_ = true;
  has_figures_ = has_figures_ || event.stats.has(need::extrema);
}

void census::on_scalar(const scalar_event& event) {
  count_site(event.site.name, role::scalar);
}

void census::on_skip(const skip_event& event) {
  if (skipped_++ == 0) {
    first_skip_ = text({name_of(event.site.role), " ", detail::quoted{event.site.name}, " in step ",
                        event.run.step, ": ", describe(event.reason)});
  }
}

void census::on_step(const step_event& event) {
  ++counts_.steps;
  thinned_ += event.run.sampled || sampled_ || !event.run.watched ? 0U : 1U;
}

void census::on_end(const end_event& event) {
  counts_.requests += event.run.scope ? 1U : 0U;
  unwatched_ += event.run.watched ? 0U : 1U;
  ended_runs_ += event.run.scope ? 0U : 1U;
}

void census::count_site(std::string_view name, role which) {
  sites_[static_cast<std::size_t>(which)].find_or_add(name);
}

void census::note(std::string caveat) {
  if (std::ranges::count(counts_.caveats, caveat) != 0) {
    return;
  }
  if (counts_.caveats.size() < max_caveats) {
    counts_.caveats.push_back(std::move(caveat));
  } else {
    ++more_caveats_;
  }
}

void census::report(assessment& verdict) const {
  verdict.runs = std::max(counts_.runs, 1U);
  verdict.steps = counts_.steps;
  verdict.requests = counts_.requests;
  verdict.facts = counts_.facts;
  for (const auto& names : sites_) {
    verdict.sites += names.entries.size();
  }
  std::vector<std::string>& caveats = verdict.caveats;
  caveats = counts_.caveats;
  if (more_caveats_ != 0) {
    caveats.push_back(text({"There are ", more_caveats_, " more gaps or cut-off lines."}));
  }
  if (skipped_ != 0) {
    caveats.push_back(
        text({skipped_, skipped_ == 1 ? " tensor" : " tensors",
              " could not be read, and went unchecked. The first was ", first_skip_, "."}));
  }
  if (thinned_ != 0) {
    caveats.push_back(text({thinned_, " of ", counts_.steps,
                            " steps had only the cheap statistics, by a sampling rate or an "
                            "overhead budget. Units and updates were not judged in those."}));
  }
  if (unwatched_ != 0) {
    caveats.push_back(text({unwatched_, " of ", counts_.requests, " requests were not watched."}));
  }
  if (has_tensors_ && !has_figures_) {
    caveats.emplace_back("The run measured only non-finite values. For more, add "
                         "tv::preset::training or tv::collect::measure<> to its pipeline.");
  }
  if (ended_runs_ < counts_.runs) {
    caveats.push_back(text({counts_.runs == 1 ? "The run" : "At least one run",
                            " has no end: it is still going, was killed, or left by exit() or "
                            "abort()."}));
  }
}

} // namespace tensorvigil::tool
