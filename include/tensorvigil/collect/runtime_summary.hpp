#pragma once

#include <string_view>

#include <tensorvigil/collect/runtime/auditor.hpp>
#include <tensorvigil/collect/runtime/translator.hpp>
#include <tensorvigil/core/concepts.hpp>

namespace tensorvigil::collect {

/// Counts what ran, and audits it: tensors that changed form, and gradients that are missing, zero
/// or not finite. The run gives its `entrypoint`, `profile` and ids through `run_info`.
struct runtime_summary {
  static constexpr auto kind = policy_kind::collector;
  static constexpr need intermediate_needs = need::non_finite;

  static constexpr need needs(role which) noexcept {
    constexpr need units = need::channel_moments | need::zeros | need::extrema;
    return which == role::activation ? units : need::zeros | need::extrema;
  }

  std::string_view analysis_id = {}; ///< if not empty, the one that the run should give
  std::string_view build_id = {};

  class state;
};

class runtime_summary::state {
public:
  explicit state(const runtime_summary& settings)
      : auditor_({settings.analysis_id, settings.build_id}) {
    auditor_.add(translator_.run());
  }

  /// A gradient that overflowed under a loss scaler is counted when its step ends.
  [[nodiscard]] runtime::summary result() const {
    return auditor_.summary();
  }

  [[nodiscard]] runtime::audit audit() const {
    return auditor_.audit();
  }

  void on_fact(const fact_event& event) {
    translator_.add(event, auditor_);
  }
  void on_tensor(const tensor_event& event) {
    translator_.add(event, auditor_);
  }
  void on_scalar(const scalar_event& event) {
    translator_.add(event, auditor_);
  }
  void on_op(const op_event& event) {
    translator_.add(event, auditor_);
  }
  void on_edge(const edge_event& event) {
    translator_.add(event, auditor_);
  }
  void on_step(const step_event& event) {
    translator_.add(event, auditor_);
  }
  void on_end(const end_event& event) {
    translator_.add(event, auditor_);
  }

private:
  detail::auditing::translator translator_;
  detail::auditing::auditor auditor_;
};

} // namespace tensorvigil::collect
