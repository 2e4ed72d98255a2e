#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <tensorvigil/collect/runtime/auditor.hpp>
#include <tensorvigil/collect/runtime/record_maker.hpp>
#include <tensorvigil/io/candle_graph_reader.hpp>
#include <tensorvigil/io/trace_kind.hpp>
#include <tensorvigil/io/trace_reader.hpp>

namespace tensorvigil::runtime {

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
  using detail::auditing::auditor;
  struct noting : detail::auditing::record_maker {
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
  detail::line_reader lines(detail::trace_segments({path}).front().path);
  auto [kind, error] = detail::kind_of_trace(lines);
  if (!error) {
    error = kind == detail::trace_kind::tensorvigil
                ? read_trace(path, listener)
                : detail::read_candle_graph(lines, records, listener.warnings);
  }
  if (error) {
    return {.error = std::move(error)};
  }
  return {records.summary(), records.audit(), std::move(listener.warnings)};
}

} // namespace tensorvigil::runtime
