#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <tensorvigil/io/failure.hpp>
#include <tensorvigil/io/json_builder.hpp>
#include <tensorvigil/io/json_cursor.hpp>
#include <tensorvigil/io/line_reader.hpp>
#include <tensorvigil/io/whole_file.hpp>

// The times of a run, to hold a later one against. docs/kernel_profile.md describes the file.
namespace tensorvigil::detail::kernels {

inline constexpr std::string_view baseline_schema = "tensorvigil/kernel_baseline/1";

/// What is timed: an op, a wait, a copy, or a kind of step.
struct timed_key {
  std::string kind = {}; ///< "op", "wait", "copy" or "step"
  std::string name = {};
  std::string type = {};
  std::string shapes = {};
  std::string phase = {};
  std::string device = {};

  friend auto operator<=>(const timed_key&, const timed_key&) = default;
};

/// In nanoseconds a call.
struct pace {
  std::uint64_t samples = 0;
  double median = 0;
  double p90 = 0;
};

using baseline = std::map<timed_key, pace>;

inline constexpr std::pair<std::string_view, std::string timed_key::*> key_fields[] = {
    {"kind", &timed_key::kind},     {"name", &timed_key::name},   {"type", &timed_key::type},
    {"shapes", &timed_key::shapes}, {"phase", &timed_key::phase}, {"device", &timed_key::device}};

/// One entry a line and in order, so that it can be kept under version control.
inline std::string baseline_text(const baseline& times) {
  std::string out = text({R"({"schema":")", baseline_schema, R"(","times":[)"});
  for (const auto& [key, took] : times) {
    out += out.ends_with('[') ? "\n" : ",\n";
    json_builder json(out);
    json.open('{');
    for (const auto& [name, member] : key_fields) {
      json.unless(name, key.*member, {});
    }
    json.field("samples", took.samples).field("median_ns", took.median).field("p90_ns", took.p90);
    json.close('}');
  }
  return out += "\n]}\n";
}

inline std::optional<failure> write_baseline(const baseline& times, const std::string& path) {
  return replace_file(path, baseline_text(times));
}

inline void read_baseline_entry(json_cursor& json, baseline& into) {
  timed_key key;
  pace took{.median = -1, .p90 = -1};
  json.object([&](std::string_view field) {
    for (const auto& [name, member] : key_fields) {
      if (field == name) {
        key.*member = json.null() ? std::string() : json.text();
        return;
      }
    }
    if (field == "samples") {
      took.samples = json.whole();
    } else if (field == "median_ns" || field == "p90_ns") {
      (field == "p90_ns" ? took.p90 : took.median) = json.number();
    } else {
      json.skip();
    }
  });
  if (key.kind.empty() || !is_finite(took.median) || !is_finite(took.p90) || took.median < 0 ||
      took.p90 < took.median) {
    json.refuse({"the entry for ", quoted{key.name},
                 " needs a kind, a median_ns of 0 or more, and a p90_ns of at least that."});
  } else if (!into.emplace(key, took).second) {
    json.refuse({quoted{key.name}, " is given twice, with the same shapes."});
  }
}

/// After a failure, `into` is empty. Unknown keys are passed over, so later writers may add some.
inline std::optional<failure> read_baseline(const std::string& path, baseline& into) {
  line_reader lines(path);
  const std::string_view source = lines.rest();
  if (lines.failed()) {
    return lines.failed();
  }
  const std::optional<std::string> schema = peek_text(source, "schema");
  if (schema && *schema != baseline_schema) {
    const bool ours =
        schema->starts_with(baseline_schema.substr(0, baseline_schema.rfind('/') + 1));
    return failure{path,
                   {},
                   text({"its schema is ", quoted{*schema}, ", not ", quoted{baseline_schema},
                         ours ? ". It needs a later tensorvigil." : ". Use save_baseline."})};
  }
  json_cursor json(source);
  json.object([&](std::string_view field) {
    field == "times" ? json.array([&] { read_baseline_entry(json, into); }) : json.skip();
  });
  json.finish();
  std::optional<failure> fault;
  if (const auto& wrong = json.failed(); wrong && !source.empty()) {
    std::size_t line = 1;
    for (const char each : source.substr(0, wrong->offset)) {
      line += each == '\n' ? 1 : 0;
    }
    fault = {path, text({"line ", line}), wrong->reason};
  } else if (!schema || into.empty()) {
    fault = {path, {}, schema ? "it has no times." : "it has no schema, so it is no baseline."};
  }
  if (fault) {
    into.clear();
  }
  return fault;
}

} // namespace tensorvigil::detail::kernels
