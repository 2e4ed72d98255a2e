#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/diff/explain.hpp>
#include <tensorvigil/analyze/diff/judge.hpp>
#include <tensorvigil/analyze/diff/load.hpp>
#include <tensorvigil/analyze/diff/pairing.hpp>

namespace tensorvigil::detail::diffing {

/// Compares pairs in order, one at a time, and explains the first that departs.
class comparer {
public:
  comparer(const diff_options& options, diff_result& out) : judge_(options), out_(out) {}

  /// Gives the entries that were compared.
  std::set<const entry*> compare_all(const pairing& plan) {
    std::set<const entry*> compared;
    std::map<std::string, std::pair<std::string, std::size_t>> excuses;
    for (const tensor_pair& pair : plan.pairs) {
      auto [reference, run] = load(pair);
      if (reference.error || run.error) {
        out_.error = reference.error ? reference.error : run.error;
        if (out_.error->file.empty() && pair.run.form != nullptr) {
          out_.error->place = text({"the mapping's tensors[", pair.entry, "]"});
        }
        break;
      }
      if (!reference.loaded() || !run.loaded()) {
        const std::string& why = reference.loaded() ? run.excuse : reference.excuse;
        ++excuses.try_emplace(why, pair.reference.first().name, 0).first->second.second;
        continue;
      }
      compared.insert(pair.reference.pieces.begin(), pair.reference.pieces.end());
      compared.insert(pair.run.pieces.begin(), pair.run.pieces.end());
      if (add(reference.tensor, run.tensor, labels_of(pair))) {
        look_elsewhere(plan, pair, run.tensor);
      }
    }
    for (const auto& [why, names] : excuses) {
      out_.notes.push_back(text({quoted{names.first},
                                 names.second > 1 ? text({" and ", names.second - 1, " more"}) : "",
                                 " could not be compared: ", why, "."}));
    }
    return compared;
  }

  /// True if this pair is the first to depart.
  bool add(specimen& reference, specimen& run, const tensor_comparison& labels) {
    tensor_comparison& seen = out_.tensors.emplace_back(measure(reference, run));
    seen.name = labels.name;
    seen.run_name = labels.run_name;
    seen.role = labels.role;
    seen.step = labels.step;
    seen.scope = labels.scope;
    seen.matched_by = labels.matched_by;
    if (out_.first_divergence) {
      return false;
    }
    if (!seen.departs) {
      judge_.accept(seen);
      out_.noise = std::max(out_.noise, seen.error);
      out_.noise_floor = std::max(out_.noise_floor, seen.limit);
      return false;
    }
    out_.first_divergence = {seen,
                             reference.values && run.values
                                 ? explain_values(*reference.values, *run.values, seen, judge_)
                                 : explain_figures(figures_of(reference), figures_of(run), seen)};
    return true;
  }

private:
  /// A side that is cut to the other's length comes second.
  static std::pair<loader, loader> load(const tensor_pair& pair) {
    if (has_tail(pair.reference.form)) {
      const loader run(pair.run);
      return {run.loaded() ? loader(pair.reference, run.tensor.layout.shape) : run, run};
    }
    const loader reference(pair.reference);
    return {reference,
            reference.loaded() ? loader(pair.run, reference.tensor.layout.shape) : reference};
  }

  static tensor_comparison labels_of(const tensor_pair& pair) {
    const entry& theirs = pair.reference.first();
    const entry& ours = pair.run.first();
    tensor_comparison out{theirs.name, ours.name, ours.role ? ours.role : theirs.role};
    if (pair.run.pieces.size() == 1 && pair.reference.pieces.size() == 1) {
      out.step = ours.step ? ours.step : theirs.step;
    }
    out.scope = ours.scope.empty() ? std::nullopt : std::optional(ours.scope);
    out.matched_by = pair.matched_by;
    return out;
  }

  tensor_comparison measure(specimen& reference, specimen& run) {
    if (!reference.values || !run.values) {
      figures_of(reference);
      figures_of(run);
    }
    return judge_.compare(reference, run);
  }

  /// Whether the run's tensor is some other one of the reference, as after a swap. Candidates take
  /// the form of their own pair, and that of this one: Q and K are permuted, and V is not.
  void look_elsewhere(const pairing& plan, const tensor_pair& pair, specimen& run) {
    using pattern = departure::pattern;
    departure& how = out_.first_divergence->how;
    const double error = out_.first_divergence->error.value_or(1);
    if ((how.kind != pattern::unstructured && how.kind != pattern::shape &&
         how.kind != pattern::from_position && how.kind != pattern::permuted) ||
        (figures_of(run).range && figures_of(run).constant())) {
      return;
    }
    for (const operand& candidate : candidates(plan, pair, count_of(run.layout.shape))) {
      loader other(candidate, run.layout.shape);
      if (!other.loaded() || !comparable(other.tensor.layout.shape, run.layout.shape)) {
        continue;
      }
      const tensor_comparison seen = measure(other.tensor, run);
      // Statistics that agree within a wide limit may well be chance.
      const bool by_statistics = seen.compared_on == tensor_comparison::basis::statistics;
      if (!seen.departs && seen.error && seen.error < error / (by_statistics ? 100 : 3)) {
        const bool other_step = candidate.step() && candidate.step() != pair.reference.step();
        how = other_tensor(candidate.first().name, other_step ? candidate.step() : std::nullopt);
        return;
      }
    }
  }

  /// Those of this step and the one before that could have the right size.
  static std::vector<operand> candidates(const pairing& plan, const tensor_pair& pair,
                                         std::uint64_t count) {
    std::vector<operand> out;
    const std::optional<std::uint64_t> step = pair.reference.step();
    const auto add = [&](const operand& each, std::uint64_t size) {
      const bool near = !step || !each.step() || *step - *each.step() <= 1;
      if (near && (each.pieces.size() > 1 || count_of(each.first().layout.shape) == size)) {
        out.push_back(each);
      }
    };
    const std::uint64_t own_size = count_of(pair.reference.first().layout.shape);
    for (const named_series& named : plan.reference) {
      for (const operand& each : operands_of(named.tensors, nullptr)) {
        if (each.pieces.front() != pair.reference.pieces.front()) {
          add(each, count);
        }
      }
      if (pair.reference.form != nullptr) {
        for (const operand& each : operands_of(named.tensors, pair.reference.form)) {
          add(each, own_size);
        }
      }
    }
    for (const tensor_pair& other : plan.pairs) {
      if (other.reference.form != nullptr && !other.reference.form->apply.empty()) {
        add(other.reference, own_size);
      }
    }
    return out;
  }

  judge judge_;
  diff_result& out_;
};

} // namespace tensorvigil::detail::diffing
