#pragma once

#include <vector>

#include <tensorvigil/io/trace/listener.hpp>

namespace tensorvigil::tool {

/// Lets several listeners hear one reading of a trace.
class fan_out : public trace_listener {
public:
  std::vector<trace_listener*> listeners;

  void on_run(const trace_header& header) override {
    tell(&trace_listener::on_run, header);
  }
  void on_gap(const failure& what) override {
    tell(&trace_listener::on_gap, what);
  }
  void on_warning(const failure& what) override {
    tell(&trace_listener::on_warning, what);
  }
  void on_fact(const fact_event& event) override {
    tell(&trace_listener::on_fact, event);
  }
  void on_tensor(const tensor_event& event) override {
    tell(&trace_listener::on_tensor, event);
  }
  void on_scalar(const scalar_event& event) override {
    tell(&trace_listener::on_scalar, event);
  }
  void on_op(const op_event& event) override {
    tell(&trace_listener::on_op, event);
  }
  void on_edge(const edge_event& event) override {
    tell(&trace_listener::on_edge, event);
  }
  void on_activity(const activity_event& event) override {
    tell(&trace_listener::on_activity, event);
  }
  void on_collective(const collective_event& event) override {
    tell(&trace_listener::on_collective, event);
  }
  void on_analysis(const analysis_event& event) override {
    tell(&trace_listener::on_analysis, event);
  }
  void on_skip(const skip_event& event) override {
    tell(&trace_listener::on_skip, event);
  }
  void on_step(const step_event& event) override {
    tell(&trace_listener::on_step, event);
  }
  void on_resume(const resume_event& event) override {
    tell(&trace_listener::on_resume, event);
  }
  void on_end(const end_event& event) override {
    tell(&trace_listener::on_end, event);
  }
  void on_finding(const finding& found) override {
    tell(&trace_listener::on_finding, found);
  }

private:
  template <class Event>
  void tell(void (trace_listener::*handler)(const Event&), const Event& event) {
    for (trace_listener* listener : listeners) {
      (listener->*handler)(event);
    }
  }
};

} // namespace tensorvigil::tool
