#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <tensorvigil/io/json_cursor.hpp>
#include <tensorvigil/io/line_reader.hpp>
#include <tensorvigil/io/trace/decode.hpp>
#include <tensorvigil/io/trace/decode_analysis.hpp>
#include <tensorvigil/io/trace/decode_statistics.hpp>
#include <tensorvigil/io/trace/decode_timing.hpp>
#include <tensorvigil/io/trace/listener.hpp>
#include <tensorvigil/io/trace/run_tracker.hpp>

namespace tensorvigil::detail::tracing {

/// Turns the lines of a trace's segments into events. A line that is at fault gives none.
class parser {
public:
  explicit parser(trace_listener& listener) noexcept : listener_(listener), runs_(listener) {}

  /// `source` has just given `line`.
  std::optional<json_cursor::fault> read(std::string_view line, const line_reader& source) {
    source_ = &source;
    at_ = {};
    json_cursor json(line);
    const std::optional<std::string> kind = peek_text(line, "kind");
    if (!kind) {
      json.object([&](std::string_view /*key*/) { json.skip(); });
      json.refuse({"the line has no \"kind\"."});
    } else if (*kind == "header") {
      read_header(json, peek_text(line, "schema"));
    } else if (!runs_.begun() || source.lines_given() == 1) {
      json.refuse({"a trace begins with a header line, and this one does not."});
    } else {
      read_body(*kind, json);
    }
    return json.failed();
  }

  /// Ends the requests that the trace leaves open.
  void finish() {
    runs_.finish();
  }

  /// Whether the latest run has come to its end.
  [[nodiscard]] bool ended() const noexcept {
    return runs_.ended();
  }

private:
  void read_body(std::string_view kind, json_cursor& json) {
    if (kind == "tensor") {
      read_tensor(json);
    } else if (kind == "scalar") {
      read_scalar(json);
    } else if (kind == "op") {
      read_timing(json, op_, &trace_listener::on_op, {"step", "name", "type"});
    } else if (kind == "edge") {
      read_timing(json, edge_, &trace_listener::on_edge, {"step", "from", "to", "nanoseconds"});
    } else if (kind == "activity") {
      read_timing(json, activity_, &trace_listener::on_activity,
                  {"step", "is", "name", "nanoseconds"});
    } else if (kind == "collective") {
      read_timing(json, collective_, &trace_listener::on_collective, {"step", "name", "type"});
    } else if (kind == "step" || kind == "resume" || kind == "end") {
      read_mark(kind, json);
    } else if (kind == "context") {
      read_context(json);
    } else if (kind == "skip") {
      read_skip(json);
    } else if (kind == "fact") {
      read_fact(json);
    } else if (kind == "finding") {
      read_finding(json);
    } else if (kind == "analysis") {
      read_analysis(json);
    } else if (kind == "lost") {
      read_lost(json);
    } else {
      json.skip();
      if (!json.failed() && !std::exchange(met_unknown_, true)) {
        listener_.on_warning(
            source_->at_line(text({"lines of unknown kinds, such as ", quoted{kind.substr(0, 40)},
                                   ", are passed over."})));
      }
    }
  }

  /// Reads a line's object. `own(key)` says whether it read the value. True if all is well.
  template <std::size_t Count>
  bool members(json_cursor& json, const std::string_view (&required)[Count], const auto& own) {
    unsigned seen = 0;
    json.object([&](std::string_view key) {
      seen |= 1U << (std::ranges::find(required, key) - required);
      if (!own(key) && !decode(key, json, at_)) {
        json.skip();
      }
    });
    json.finish();
    for (std::size_t i = 0; i < Count; ++i) {
      if ((seen >> i & 1U) == 0) {
        json.refuse({quoted{required[i]}, " is missing."});
      }
    }
    return !json.failed();
  }

  /// `members`, and then the state of the line's run or request. Null after a fault.
  template <std::size_t Count>
  run_state* event(json_cursor& json, const std::string_view (&required)[Count], const auto& own) {
    return members(json, required, own) ? runs_.advance(at_, json) : nullptr;
  }

  bool read_site(std::string_view key, json_cursor& json, site& where, role last) {
    if (key == "site") {
      where.name = json.text(text_);
    } else if (key == "role") {
      where.role = json.choice(last);
    }
    return key == "site" || key == "role";
  }

  void read_tensor(json_cursor& json) {
    site where;
    tensor_layout layout;
    hints hint;
    bool contiguous = true;
    std::string device;
    std::string note;
    std::optional<root_cause> cause;
    statistics_.clear();
    const auto own = [&](std::string_view key) {
      if (key == "dtype") {
        layout.type = json.choice(dtype::boolean);
      } else if (key == "shape") {
        layout.shape = decode_axes(json);
      } else if (key == "contiguous") {
        contiguous = json.boolean();
      } else if (key == "device" || key == "note") {
        (key == "note" ? note : device) = json.text();
      } else if (key == "cause") {
        decode_object(json, cause.emplace(), decode_cause);
      } else {
        return read_site(key, json, where, role::parameter) || statistics_.read(key, json) ||
               decode(key, json, hint);
      }
      return true;
    };
    const run_state* const run = event(json, {"step", "site", "role", "dtype", "shape"}, own);
    const view outline(&layout, layout.type, layout.shape);
    if (!outline.valid()) {
      json.refuse({"the shape is impossible: ", describe(outline.error()), "."});
    }
    const statistics& stats = statistics_.finish(outline.size(), json);
    if (run != nullptr && !json.failed()) {
      listener_.on_tensor(
          {where, *run, layout, hint, stats, contiguous, device, note, cause ? &*cause : nullptr});
    }
  }

  void read_scalar(json_cursor& json) {
    site where;
    scalar_kind kind = scalar_kind::custom;
    double value = 0;
    expect expected = expect::nothing;
    run_state* const run = event(json, {"step", "site", "is", "value"}, [&](std::string_view key) {
      if (key == "is") {
        kind = json.choice(scalar_kind::gauge);
      } else if (key == "value") {
        value = json.number();
      } else if (key == "expected") {
        expected = decode_expected(json);
      } else {
        return read_site(key, json, where, role::scalar);
      }
      return true;
    });
    if (run == nullptr) {
      return;
    }
    if (kind == scalar_kind::learning_rate || kind == scalar_kind::loss_scale) {
      (kind == scalar_kind::loss_scale ? run->loss_scale : run->learning_rate) = value;
    }
    listener_.on_scalar({{where.name, role::scalar}, *run, kind, value, expected});
  }

  template <class Event, std::size_t Count>
  void read_timing(json_cursor& json, auto& line, void (trace_listener::*handler)(const Event&),
                   const std::string_view (&required)[Count]) {
    line.info = {};
    const auto own = [&](std::string_view key) { return line.read(key, json); };
    if (const run_state* const run = event(json, required, own)) {
      (listener_.*handler)({*run, line.info});
    }
  }

  void read_skip(json_cursor& json) {
    site where;
    view_error reason = view_error::none;
    const auto own = [&](std::string_view key) {
      reason = key == "reason" ? json.choice(last_view_error) : reason;
      return key == "reason" || read_site(key, json, where, role::parameter);
    };
    if (const run_state* const run = event(json, {"step", "site", "role", "reason"}, own)) {
      listener_.on_skip({where, *run, reason});
    }
  }

  void read_mark(std::string_view kind, json_cursor& json) {
    bool skipped = false;
    const run_state* const run = event(json, {"step"}, [&](std::string_view key) {
      skipped = key == "skipped" ? json.boolean() : skipped;
      return key == "skipped";
    });
    if (run == nullptr) {
      return;
    }
    if (kind == "step") {
      listener_.on_step({*run, skipped});
    } else if (kind == "resume") {
      listener_.on_resume({*run});
    } else {
      runs_.end(*run);
    }
  }

  void read_context(json_cursor& json) {
    run_state run;
    const bool sound = members(json, {"kind"}, [&](std::string_view key) {
      if (key == "scope") {
        run.scope = json.text();
      } else if (key == "watched") {
        run.watched = json.boolean();
      } else if (key == "learning_rate" || key == "loss_scale") {
        (key == "loss_scale" ? run.loss_scale : run.learning_rate) = json.number();
      } else {
        return false;
      }
      return true;
    });
    if (run.scope.has_value() != (at_.request != 0)) {
      json.refuse({"a context has both a request and a scope, or neither."});
    } else if (sound) {
      run.request = at_.request;
      runs_.introduce(std::move(run), json);
    }
  }

  void read_fact(json_cursor& json) {
    fact_event fact;
    const auto own = [&](std::string_view key) {
      if (key == "key") {
        fact.key = json.text(text_);
      } else if (key == "value") {
        fact.value = json.text(more_text_);
      }
      return key == "key" || key == "value";
    };
    if (members(json, {"key", "value"}, own)) {
      listener_.on_fact(fact);
    }
  }

  void read_finding(json_cursor& json) {
    finding found;
    if (members(json, {"id", "step", "type", "severity", "site", "role", "message"},
                [&](std::string_view key) { return decode(key, json, found); })) {
      found.step = at_.step;
      found.last_step = std::max(found.last_step, found.step);
      found.phase = at_.phase;
      found.recorded_at = runs_.time_of(at_);
      listener_.on_finding(found);
    }
  }

  void read_analysis(json_cursor& json) {
    analysis_line line;
    members(json, {"id", "step", "type", "headline"},
            [&](std::string_view key) { return decode(key, json, line); });
    check_rows(line.result, json);
    if (line.scope.has_value() != (at_.request != 0)) {
      json.refuse({"an analysis has both a request and a scope, or neither."});
    }
    if (!json.failed()) {
      runs_.tell(line, at_);
    }
  }

  void read_lost(json_cursor& json) {
    std::uint64_t lines = 0;
    const auto own = [&](std::string_view key) {
      lines = key == "lines" ? json.whole() : lines;
      return key == "lines";
    };
    if (members(json, {"lines"}, own)) {
      runs_.lose(lines, *source_);
    }
  }

  void read_header(json_cursor& json, const std::optional<std::string>& schema) {
    trace_header next;
    if (const std::string problem = schema_problem(schema); schema && !problem.empty()) {
      json.refuse({problem});
    }
    if (members(json, {"schema", "run", "segment", "began"},
                [&](std::string_view key) { return decode(key, json, next); })) {
      runs_.begin_segment(std::move(next), *source_);
    }
  }

  trace_listener& listener_;
  const line_reader* source_ = nullptr;
  run_tracker runs_;
  bool met_unknown_ = false;

  // Of the current line.
  position at_;
  statistics_decoder statistics_;
  std::string text_;
  std::string more_text_;
  op_line op_;
  edge_line edge_;
  activity_line activity_;
  collective_line collective_;
};

} // namespace tensorvigil::detail::tracing
