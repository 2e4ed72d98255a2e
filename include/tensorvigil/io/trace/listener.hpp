#pragma once

#include <cstdint>

#include <tensorvigil/core/event.hpp>
#include <tensorvigil/io/failure.hpp>
#include <tensorvigil/io/trace/format.hpp>

namespace tensorvigil {

/// Receives the events of a trace, as a collector does those of a run. Sites have no ids, and
/// `run.recorded_at` has the latest time that the trace gave.
class trace_listener {
public:
  virtual ~trace_listener() = default;

  /// A start of the program. Its first segment may have been deleted.
  virtual void on_run(const trace_header& /*header*/) {}
  /// Lines are missing here, after a rotation or a full disk. The open requests have been ended.
  virtual void on_gap(const failure& /*what*/) {}
  /// Something was passed over, and reading goes on.
  virtual void on_warning(const failure& /*what*/) {}

  virtual void on_fact(const fact_event& /*event*/) {}
  virtual void on_tensor(const tensor_event& /*event*/) {}
  virtual void on_scalar(const scalar_event& /*event*/) {}
  virtual void on_op(const op_event& /*event*/) {}
  virtual void on_edge(const edge_event& /*event*/) {}
  virtual void on_activity(const activity_event& /*event*/) {}
  virtual void on_collective(const collective_event& /*event*/) {}
  /// Each comes once. One that a rotation had deleted comes late, at the start of a segment.
  virtual void on_analysis(const analysis_event& /*event*/) {}
  virtual void on_skip(const skip_event& /*event*/) {}
  virtual void on_step(const step_event& /*event*/) {}
  virtual void on_resume(const resume_event& /*event*/) {}
  /// A request's end always comes. The pipeline's comes only if the program got there.
  virtual void on_end(const end_event& /*event*/) {}
  /// One that the live run raised. It may come again with the same id, and more echoes or a bundle.
  virtual void on_finding(const finding& /*found*/) {}
};

} // namespace tensorvigil
