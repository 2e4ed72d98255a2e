#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <tensorvigil/os/terminal.hpp>

#include <tensorvigil/core/text.hpp>
#include <tensorvigil/io/csv_text.hpp>
#include <tensorvigil/io/escape.hpp>

#include "export/exporter.hpp"
#include "export/json_values.hpp"
#include "output_file.hpp"

namespace tensorvigil::tool::exporting {
namespace {

constexpr std::array<std::string_view, 30> columns = {
    "run",         "request", "scope",    "phase",   "step",   "time",       "kind",     "name",
    "role",        "type",    "value",    "shape",   "count",  "non_finite", "expected", "zeros",
    "min",         "max",     "abs_max",  "mean",    "stddev", "l2_norm",    "inputs",   "to",
    "nanoseconds", "skipped", "severity", "message", "advice", "evidence"};

/// A column by its heading. One that the table lacks does not compile.
struct column {
  consteval column(const char* heading) {
    while (columns.at(index) != heading) {
      ++index;
    }
  }

  std::size_t index = 0;
};

class csv final : public exporter {
public:
  explicit csv(const export_options& options)
      : file_(options.output, options.traces.paths),
        controls_(options.output == "-" && detail::is_terminal(stdout) ? detail::controls::escape
                                                                       : detail::controls::keep) {
    for (std::size_t i = 0; i < columns.size(); ++i) {
      cells_[i] = columns[i];
    }
    end_row();
  }

  void add(const moment& when, const tensor_row& row) override {
    begin_row("tensor", when);
    set_text("name", row.name);
    set_text("role", name_of(row.role));
    set_text("type", row.dtype);
    if (row.shape) {
      std::string extents;
      for (const std::int64_t extent : *row.shape) {
        detail::append(extents, {extents.empty() ? "" : ",", extent});
      }
      set_text("shape", '[' + extents + ']');
    }
    set_count("count", row.count);
    set_count("non_finite", row.non_finite);
    if (row.non_finite.value_or(0) != 0) {
      set_flag("expected", row.expected);
    }
    set_count("zeros", row.zeros);
    set_number("min", row.min);
    set_number("max", row.max);
    set_number("abs_max", row.abs_max);
    set_number("mean", row.mean);
    set_number("stddev", row.stddev);
    set_number("l2_norm", row.l2_norm);
    end_row();
  }

  void add(const moment& when, const scalar_row& row) override {
    begin_row("scalar", when);
    set_text("name", row.name);
    set_text("type", name_of(row.kind));
    set_number("value", row.value);
    end_row();
  }

  void add(const moment& when, const op_row& row) override {
    begin_row("op", when);
    set_text("name", row.name);
    set_text("type", row.type);
    set_text("inputs", json_list(row.inputs));
    set_count("nanoseconds", row.nanoseconds);
    end_row();
  }

  void add(const moment& when, const edge_row& row) override {
    begin_row("edge", when);
    set_text("name", row.from);
    set_text("to", row.to);
    set_count("nanoseconds", row.nanoseconds);
    end_row();
  }

  void end_step(const moment& when, bool skipped) override {
    begin_row("step", when);
    set_flag("skipped", skipped);
    end_row();
  }

  void finish(const assessment& verdict) override {
    for (const placed_finding& placed : verdict.findings) {
      add_finding(placed);
    }
    file_.commit();
  }

private:
  void add_finding(const placed_finding& placed) {
    const finding& found = placed.found;
    set_text("kind", "finding");
    set_count("run", std::uint64_t{placed.run} + 1);
    set_text("scope", found.scope.value_or(""));
    if (placed.has_step) {
      set_text("phase", name_of(found.phase));
      set_count("step", found.step);
    }
    set_count("time", placed.time);
    set_text("name", found.site);
    set_text("role", name_of(found.role));
    set_text("type", found.kind);
    set_text("severity", name_of(found.severity));
    set_text("message", found.message);
    set_text("advice", found.advice);
    set_text("evidence", json_object(found.evidence));
    end_row();
  }

  void begin_row(std::string_view kind, const moment& when) {
    set_text("kind", kind);
    set_count("run", std::uint64_t{when.run} + 1);
    if (when.request != 0) {
      set_count("request", when.request);
    }
    set_text("scope", when.scope);
    set_text("phase", name_of(when.phase));
    set_count("step", when.step);
    set_count("time", when.time);
  }

  void set_text(column at, std::string_view bytes) {
    cells_[at.index] = detail::csv_field(bytes, controls_);
  }

  void set_number(column at, std::optional<double> value) {
    cells_[at.index] = value ? exact(*value) : "";
  }

  void set_count(column at, std::optional<std::uint64_t> value) {
    cells_[at.index] = value ? std::to_string(*value) : "";
  }

  void set_flag(column at, bool value) {
    cells_[at.index] = value ? "true" : "false";
  }

  void end_row() {
    line_.clear();
    for (std::string& cell : cells_) {
      line_ += cell;
      line_ += &cell == &cells_.back() ? "\r\n" : ",";
      cell.clear();
    }
    file_.write(line_);
  }

  output_file file_;
  detail::controls controls_;
  std::array<std::string, columns.size()> cells_;
  std::string line_;
};

} // namespace

std::unique_ptr<exporter> csv_exporter(const export_options& options) {
  return std::make_unique<csv>(options);
}

} // namespace tensorvigil::tool::exporting
