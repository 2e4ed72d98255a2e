#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include <tensorvigil/collect/runtime/forms.hpp>
#include <tensorvigil/collect/runtime/gradient_states.hpp>
#include <tensorvigil/collect/runtime/summary.hpp>
#include <tensorvigil/core/finding.hpp>
#include <tensorvigil/core/name_table.hpp>
#include <tensorvigil/core/pattern.hpp>

namespace tensorvigil::detail::auditing {

class durations {
public:
  void add(std::uint64_t nanoseconds) noexcept {
    sum_ += std::min(nanoseconds, std::numeric_limits<std::uint64_t>::max() - sum_);
    min_ = samples_++ == 0 ? nanoseconds : std::min(min_, nanoseconds);
    max_ = std::max(max_, nanoseconds);
  }

  [[nodiscard]] std::optional<runtime::timing> timing() const noexcept {
    return samples_ == 0 ? std::nullopt
                         : std::optional(runtime::timing{samples_, sum_ / samples_, min_, max_});
  }

private:
  std::uint64_t samples_ = 0;
  std::uint64_t sum_ = 0;
  std::uint64_t min_ = 0;
  std::uint64_t max_ = 0;
};

inline std::optional<runtime::execution_phase> phase_named(std::string name) {
  for (char& c : name) {
    c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  }
  if (matches("train|training", name)) {
    return runtime::execution_phase::train;
  }
  return matches("infer|inference|eval|evaluate", name)
             ? std::optional(runtime::execution_phase::infer)
             : std::nullopt;
}

/// Two names as one key. The first one's length keeps ("a", "bc") apart from ("ab", "c").
inline std::string_view joined(std::string& out, std::string_view first, std::string_view second) {
  out.assign(first).append(second).push_back(':');
  return out += std::to_string(first.size());
}

inline runtime::parameter_id parted(const std::string& key) {
  const std::size_t colon = key.rfind(':');
  const std::size_t length = std::stoul(key.substr(colon + 1));
  return {key.substr(0, length), key.substr(length, colon - length)};
}

/// Makes a summary and an audit of records. It keeps a little for each name, and nothing for each
/// record.
class auditor : public candle::record_sink {
public:
  explicit auditor(const runtime::identity& expected = {})
      : analysis_id_(expected.analysis_id), build_id_(expected.build_id) {}

  void add(const candle::run_record& record) override {
    run_ = record;
    const auto compare = [&](runtime::identity_field field, const std::string& expected,
                             const auto& given) {
      if (!expected.empty() && given && *given != expected) {
        mismatches_.try_emplace(field, runtime::identity_mismatch{field, expected, *given});
      }
    };
    compare(runtime::identity_field::analysis_id, analysis_id_, run_.analysis_id);
    compare(runtime::identity_field::build_id, build_id_, run_.build_id);
  }

  void add(const candle::tensor_record& record) override {
    ++counts_.tensor_observations;
    if (auto* const forms = record.static_id ? entry(tensors_, *record.static_id) : nullptr) {
      forms->add(record);
    }
  }

  void add(const candle::operation_record& record) override {
    ++counts_.operation_observations;
    if (record.duration_ns) {
      operations_.add(*record.duration_ns);
    }
  }

  void add(const candle::gradient_record& record) override {
    ++counts_.gradient_observations;
    if (record.expected) {
      return; // an overflow that a loss scaler skips says nothing of the parameter
    }
    if (record.state == runtime::gradient_state::non_finite) {
      note_non_finite(record.step);
    }
    if (auto* const states = entry(gradients_, joined(record.root, record.key))) {
      states->add(record);
    }
  }

  void add(const candle::value_record& record) override {
    ++counts_.value_observations;
    if (record.nonfinite_count != 0 && !record.expected) {
      note_non_finite(record.step);
    }
    if (record.saturated_count != 0 && record.source) {
      entry(saturating_, *record.source);
    }
  }

  void add(const candle::edge_record& record) override {
    if (auto* const times = entry(edges_, joined(record.from_static_id, record.to_static_id))) {
      times->add(record.duration_ns);
    }
  }

  /// A finding outlasts the records that a rotation deletes.
  void recall(const finding& found) noexcept {
    if (found.kind == "non_finite" && (found.role != role::scalar || found.site == "loss")) {
      note_non_finite(found.step);
    }
  }

  [[nodiscard]] runtime::audit audit() const {
    runtime::audit out{.unaudited = unaudited_};
    for (const auto& [id, forms] : tensors_.entries) {
      forms.report(id, out.tensor_conflicts);
    }
    std::ranges::sort(out.tensor_conflicts, {}, [](const runtime::tensor_conflict& each) {
      return std::tie(each.static_id, each.kind);
    });
    audit_gradients(out);
    for (const auto& [source, seen] : saturating_.entries) {
      out.saturating_activations.push_back({"value", source});
    }
    std::ranges::sort(out.saturating_activations);
    for (const auto& [field, mismatch] : mismatches_) {
      out.identity_mismatches.push_back(mismatch);
    }
    return out;
  }

  [[nodiscard]] runtime::summary summary() const {
    const runtime::audit found = audit();
    runtime::summary out = counts_;
    out.trace_schema = run_.schema;
    out.entrypoint = run_.entrypoint;
    out.profile = run_.profile;
    out.missing_gradients = found.missing_gradients.size();
    out.zero_gradients = found.zero_gradients.size();
    out.non_finite_gradients = found.non_finite_gradients.size();
    out.tensor_conflicts = found.tensor_conflicts.size();
    out.gradient_conflicts = found.gradient_conflicts.size();
    out.identity_mismatches = found.identity_mismatches.size();
    out.saturating_activations = found.saturating_activations.size();
    out.execution_phase = phase_named(run_.phase.value_or(""));
    if (const std::optional<runtime::timing> all = operations_.timing()) {
      out.avg_operation_duration_ns = all->avg_ns;
    }
    for (const auto& [key, times] : edges_.entries) {
      auto [from, to] = parted(key);
      out.edge_timings.push_back(
          {std::move(from), std::move(to), times.timing().value_or(runtime::timing{})});
    }
    std::ranges::sort(out.edge_timings, {}, [](const runtime::edge_timing& edge) {
      return std::tie(edge.from, edge.to);
    });
    return out;
  }

  [[nodiscard]] const candle::run_record& run() const noexcept {
    return run_;
  }

  /// Whether all of a parameter's records have the same state.
  [[nodiscard]] bool is_constant(const runtime::parameter_id& parameter) const {
    std::string key;
    const auto found =
        gradients_.entries.find(auditing::joined(key, parameter.root, parameter.key));
    return found != gradients_.entries.end() && found->second.constant();
  }

private:
  template <class T>
  T* entry(name_table<T>& table, std::string_view name) {
    T* const found = table.find_or_add(name);
    unaudited_ += found == nullptr ? 1 : 0;
    return found;
  }

  std::string_view joined(std::string_view first, std::string_view second) {
    return auditing::joined(key_, first, second);
  }

  void note_non_finite(std::optional<std::uint64_t> step) noexcept {
    if (step) {
      counts_.first_non_finite_step =
          std::min(*step, counts_.first_non_finite_step.value_or(*step));
    }
  }

  void audit_gradients(runtime::audit& out) const {
    std::vector<runtime::parameter_id> present;
    std::vector<runtime::parameter_id>* const by_state[] = {
        &present, &out.missing_gradients, &out.zero_gradients, &out.non_finite_gradients};
    for (const auto& [key, states] : gradients_.entries) {
      if (states.conflicted()) {
        out.gradient_conflicts.push_back(states.as_conflict(parted(key)));
      } else {
        by_state[static_cast<int>(states.latest())]->push_back(parted(key));
      }
    }
    for (std::vector<runtime::parameter_id>* list : by_state) {
      std::ranges::sort(*list);
    }
    std::ranges::sort(out.gradient_conflicts, {}, &runtime::gradient_conflict::identity);
  }

  std::string analysis_id_;
  std::string build_id_;
  candle::run_record run_;
  std::map<runtime::identity_field, runtime::identity_mismatch> mismatches_; // of any start
  runtime::summary counts_;
  name_table<tensor_forms> tensors_;
  name_table<gradient_states> gradients_;
  name_table<durations> edges_;
  name_table<bool> saturating_;
  durations operations_;
  std::uint64_t unaudited_ = 0;
  std::string key_;
};

} // namespace tensorvigil::detail::auditing
