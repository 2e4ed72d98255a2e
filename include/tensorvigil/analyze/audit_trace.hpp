#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <tensorvigil/collect/runtime/auditor.hpp>
#include <tensorvigil/collect/runtime/translator.hpp>
#include <tensorvigil/io/candle_graph_reader.hpp>
#include <tensorvigil/io/trace_kind.hpp>
#include <tensorvigil/io/trace_reader.hpp>

namespace tensorvigil::runtime {

/// Passes one of our traces to a sink, as the records that a live run would make.
class record_maker : public trace_listener {
public:
  explicit record_maker(record_sink& sink) noexcept : sink_(sink) {}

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
  record_sink& sink_;
  detail::auditing::translator translator_;
};

struct audit_result {
  runtime::summary summary = {};
  runtime::audit audit = {};
  std::vector<failure> warnings = {};
  std::optional<failure> error = {}; ///< if so, the rest is empty

  explicit operator bool() const noexcept {
    return !error;
  }
};

/// The summary and audit of one of our traces, with its segments, or of a candle-graph trace.
[[nodiscard]] inline audit_result audit_trace(const std::string& path,
                                              const identity& expected = {}) {
  struct noting : record_maker {
    explicit noting(auditor& into) noexcept : record_maker(into), records(into) {}

    void on_finding(const finding& found) override {
      records.recall(found);
    }
    void on_gap(const failure& what) override {
      warnings.push_back(what);
    }
    void on_warning(const failure& what) override {
      warnings.push_back(what);
    }

    auditor& records;
    std::vector<failure> warnings;
  };

  auditor records(expected);
  noting listener(records);
  line_reader lines(trace_segments({path}).front().path);
  auto [kind, error] = kind_of_trace(lines);
  if (!error) {
    error = kind == trace_kind::tensorvigil ? read_trace(path, listener)
                                            : read_candle_graph(lines, records, listener.warnings);
  }
  if (error) {
    return {.error = std::move(error)};
  }
  return {records.summary(), records.audit(), std::move(listener.warnings)};
}

} // namespace tensorvigil::runtime
