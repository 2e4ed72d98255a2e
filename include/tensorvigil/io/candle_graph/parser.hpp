#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include <tensorvigil/io/candle_graph/fields.hpp>
#include <tensorvigil/io/json_cursor.hpp>
#include <tensorvigil/io/trace/decode.hpp>

namespace tensorvigil::detail::candle {

/// Reads and checks records, and passes the sound ones on.
class parser {
public:
  /// A hash of each event id is kept, to find one that repeats.
  static constexpr std::size_t max_records = 20'000'000;

  explicit parser(record_sink& sink) noexcept : sink_(sink) {}

  std::optional<json_cursor::fault> read_line(std::string_view line) {
    json_cursor json(line);
    const std::optional<std::string> kind = peek_text(line, "kind");
    if (kind == "meta") {
      read_run(json, peek_text(line, "schema"));
    } else if (!kind || !read_if(json, &record_names::kind, *kind, false)) {
      json.skip();
      json.finish();
      json.refuse({"\"kind\" must be meta, tensor, operation, gradient, value or edge_timing."});
    }
    json.finish();
    return json.failed();
  }

  std::optional<json_cursor::fault> read_document(std::string_view source) {
    json_cursor json(source);
    const std::optional<std::string> schema = peek_text(source, "schema");
    if (schema) {
      check_schema(json, schema);
    }
    json.object([&](std::string_view key) {
      if (schema && key == "run") {
        read_run(json, schema);
      } else if (!schema || !read_if(json, &record_names::array, key, true)) {
        json.skip();
      }
    });
    json.finish();
    check_schema(json, schema);
    if (!has_run_) {
      json.refuse({"\"run\" is missing."});
    }
    return json.failed();
  }

  [[nodiscard]] bool has_run() const noexcept {
    return has_run_;
  }

private:
  static void check_schema(json_cursor& json, const std::optional<std::string>& schema) {
    if (!schema) {
      json.refuse({"it names no \"schema\", so it is not a trace."});
    } else if (std::ranges::count(candle_graph_schemas, *schema) == 0) {
      json.refuse({"the schema is ", quoted{std::string_view(*schema).substr(0, 60)},
                   ". This version reads ", trace_schema, " and candle-graph/runtime/1 to /3."});
    }
  }

  void read_run(json_cursor& json, const std::optional<std::string>& schema) {
    if (schema) {
      check_schema(json, schema);
    }
    run_record run{.schema = schema.value_or("")};
    read_fields(json, run);
    check_schema(json, schema);
    if (has_run_) {
      json.refuse({"the run is described a second time."});
    } else if (!json.failed()) {
      has_run_ = true;
      sink_.add(run);
    }
  }

  /// Reads the kind of record that has this name, if one has.
  bool read_if(json_cursor& json, std::string_view record_names::* which, std::string_view name,
               bool listed) {
    const auto attempt = [&]<class Record>(Record blank) {
      const auto one = [&] { read_record(json, blank); };
      if (names_of<Record>.*which == name) {
        listed ? json.array(one) : one();
      }
      return names_of<Record>.*which == name;
    };
    return attempt(tensor_record{}) || attempt(operation_record{}) || attempt(gradient_record{}) ||
           attempt(value_record{}) || attempt(edge_record{});
  }

  template <class Record>
  void read_record(json_cursor& json, Record record) {
    read_fields(json, record);
    if constexpr (std::same_as<Record, gradient_record>) {
      if (record.norm && !fits(record.state, *record.norm)) {
        json.refuse({"a gradient that is ", name_of(record.state), " cannot have the norm ",
                     *record.norm, "."});
      }
    }
    if (record.event_id.empty()) {
      json.refuse({"the event_id is empty."});
    } else if (ids_.size() == max_records) {
      json.refuse({"there are more than ", max_records, " records."});
    } else if (!json.failed() &&
               !ids_.insert(std::hash<std::string_view>{}(record.event_id)).second) {
      json.refuse({"the event_id ", quoted{record.event_id.substr(0, 60)}, " is used twice."});
    }
    if (!json.failed()) {
      sink_.add(record);
    }
  }

  static bool fits(runtime::gradient_state state, double norm) noexcept {
    using enum runtime::gradient_state;
    if (!is_finite(norm)) {
      return state == non_finite;
    }
    return state == (classify(norm) == float_class::zero ? zero : present);
  }

  void read_fields(json_cursor& json, auto& record) {
    texts_.clear();
    unsigned seen = 0;
    json.object([&](std::string_view key) {
      unsigned bit = 1;
      bool known = false;
      each_field(record, [&](const field& what, auto& member) {
        if (what.key == key && (what.presence != presence::optional || !json.null())) {
          read(json, member);
          seen |= bit;
        }
        known = known || what.key == key;
        bit <<= 1U;
      });
      if (!known) {
        json.skip();
      }
    });
    each_field(record, [&](const field& what, const auto& /*member*/) {
      if (what.presence == presence::required && (seen & 1U) == 0) {
        json.refuse({quoted{what.key}, " is missing."});
      }
      seen >>= 1U;
    });
  }

  template <class T>
  void read(json_cursor& json, std::optional<T>& out) {
    read(json, out.emplace());
  }
  void read(json_cursor& json, std::string_view& out) {
    out = json.text(texts_.emplace_back());
  }
  static void read(json_cursor& json, std::string& out) {
    out = json.text();
  }
  static void read(json_cursor& json, bool& out) {
    out = json.boolean();
  }
  static void read(json_cursor& json, std::uint64_t& out) {
    out = json.whole();
  }
  static void read(json_cursor& json, runtime::gradient_state& out) {
    out = json.choice(runtime::gradient_state::non_finite);
  }
  static void read(json_cursor& json, axis_set& out) {
    json.array([&] { out.insert(tracing::decode_small_integer(json)); });
  }
  static void read(json_cursor& json, std::vector<std::string>& out) {
    json.array([&] { out.push_back(json.text()); });
  }

  static void read(json_cursor& json, double& out) {
    if (json.null()) {
      json.refuse({"expected a number, found null."});
    }
    out = json.number();
  }

  void read(json_cursor& json, std::span<const std::int64_t>& out) {
    shape_.clear();
    json.array([&] {
      if (shape_.emplace_back(json.integer()) < 0) {
        json.refuse({"an extent is negative."});
      }
    });
    out = shape_;
  }

  void read(json_cursor& json, std::span<const std::string_view>& out) {
    inputs_.clear();
    json.array([&] { read(json, inputs_.emplace_back()); });
    out = inputs_;
  }

  record_sink& sink_;
  bool has_run_ = false;
  std::unordered_set<std::size_t> ids_;

  // What the current record refers to.
  std::deque<std::string> texts_;
  std::vector<std::int64_t> shape_;
  std::vector<std::string_view> inputs_;
};

} // namespace tensorvigil::detail::candle
