#pragma once

#include <tensorvigil/collect/runtime/translator.hpp>
#include <tensorvigil/io/trace/listener.hpp>

namespace tensorvigil::detail::auditing {

/// Passes one of our traces to a sink, as the records that a live run would make.
class record_maker : public trace_listener {
public:
  explicit record_maker(candle::record_sink& sink) noexcept : sink_(sink) {}

  void on_run(const trace_header& /*header*/) override {
    translator_.add(end_event{{}, {}}, sink_);
    sink_.add(translator_.run());
  }
  void on_fact(const fact_event& event) override {
    translator_.add(event, sink_);
  }
  void on_tensor(const tensor_event& event) override {
    translator_.add(event, sink_);
  }
  void on_scalar(const scalar_event& event) override {
    translator_.add(event, sink_);
  }
  void on_op(const op_event& event) override {
    translator_.add(event, sink_);
  }
  void on_edge(const edge_event& event) override {
    translator_.add(event, sink_);
  }
  void on_step(const step_event& event) override {
    translator_.add(event, sink_);
  }
  void on_end(const end_event& event) override {
    translator_.add(event, sink_);
  }

private:
  candle::record_sink& sink_;
  translator translator_;
};

} // namespace tensorvigil::detail::auditing
