// Probes one op's output under save_incident, records the run in run.jsonl, and prints the bundle
// of each finding in its snapshot. Its arguments are KEY=VALUE:
//
//   op=TYPE  output=ARRAY  input=ARRAY...  attribute=NAME=VALUE...  overwritten=NAME
//   directory=  output_dir=  max_saved_bytes=  statistics_only=1  at_least=critical
//   then=abort|throw   what the next action does
//   check=SEVERITY     records a failed check first
//
// An ARRAY is "DTYPE FILE EXTENT... :NAME", where FILE has its bytes. With no output, the loss is
// NaN.

#include <cstdlib>
#include <deque>
#include <fstream>
#include <iostream>
#include <iterator>
#include <limits>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include <tensorvigil/act/save_incident.hpp>
#include <tensorvigil/act/throw_exception.hpp>
#include <tensorvigil/analyze/made_by.hpp>
#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/collect/trace.hpp>
#include <tensorvigil/detect/failed_check.hpp>
#include <tensorvigil/pipeline/guard.hpp>

namespace tv = tensorvigil;

namespace {

template <class Enum>
Enum named(const std::string& name, Enum last) {
  for (int value = 0; value < static_cast<int>(last); ++value) {
    if (name_of(static_cast<Enum>(value)) == name) {
      return static_cast<Enum>(value);
    }
  }
  return last;
}

struct array {
  explicit array(const std::string& description)
      : name(description.substr(description.find(':') + 1)) {
    std::istringstream words(description);
    std::string type;
    std::string path;
    words >> type >> path;
    tv::axes shape;
    for (std::int64_t extent = 0; words >> extent;) {
      shape.push_back(extent);
    }
    std::ifstream file(path, std::ios::binary);
    bytes.assign(std::istreambuf_iterator<char>(file), {});
    values = {static_cast<const void*>(bytes.data()), named(type, tv::dtype::boolean), shape};
  }

  std::string name;
  std::vector<char> bytes;
  tv::view values{static_cast<const float*>(nullptr), {0}};
};

/// Stands for an engine that knows its op's attributes, which `made_by` does not take.
struct with_attributes final : tv::explainer {
  explicit with_attributes(tv::op_call shown) : call(shown) {}

  [[nodiscard]] tv::explanation explain(const tv::op_output& /*output*/) const override {
    return {};
  }
  void show_call(tv::op_sink sink) const override {
    sink(call);
  }

  tv::op_call call;
};

struct next_action {
  static constexpr auto kind = tv::policy_kind::action;

  std::string_view does;

  void on_finding(const tv::finding& found, tv::incident& /*now*/) const {
    if (does == "abort") {
      std::abort();
    }
    if (does == "throw") {
      throw tv::finding_error(found);
    }
  }
};

using debugger =
    tv::pipeline<tv::backend::raw, tv::preset::guard,
                 tv::on<tv::detect::non_finite, tv::act::save_incident, next_action>,
                 tv::on<tv::detect::failed_check, tv::act::save_incident>, tv::collect::trace>;

struct request {
  std::map<std::string, std::string> options = {
      {"directory", "incidents"}, {"max_saved_bytes", "1000000000"}, {"at_least", "high"}};
  std::deque<array> arrays;
  std::vector<tv::op_input> inputs;
  std::vector<tv::op_attribute> attributes;

  void add(const std::string& argument) {
    const std::string key = argument.substr(0, argument.find('='));
    const std::string& value = options[key] = argument.substr(key.size() + 1);
    if (key == "input") {
      const array& input = arrays.emplace_back(value);
      inputs.push_back({input.name, input.values});
    } else if (key == "overwritten") {
      inputs.push_back({.name = value, .overwritten = true});
    } else if (key == "attribute") {
      attributes.push_back({value.substr(0, value.find('=')), value.substr(value.find('=') + 1)});
    }
  }
};

void forward_pass(const debugger& debug, request& given) {
  if (!given.options.contains("output")) {
    debug.loss(std::numeric_limits<double>::quiet_NaN());
    return;
  }
  const array output(given.options["output"]);
  const std::string& type = given.options["op"];
  const with_attributes engine({type, given.inputs, given.attributes});
  if (type.empty() || !given.attributes.empty()) {
    debug.activation(output.name, output.values, {.explainer = type.empty() ? nullptr : &engine});
  } else {
    debug.activation(output.name, output.values,
                     tv::made_by(tv::op_type(std::string_view(type)), given.inputs));
  }
}

} // namespace

int main(int argc, char** argv) {
  request given;
  for (int i = 1; i < argc; ++i) {
    given.add(argv[i]);
  }
  auto& options = given.options;
  tv::debug_config config;
  config.statistics_only = options.contains("statistics_only");
  if (options.contains("output_dir")) {
    config.output_dir = options["output_dir"];
  }
  const debugger debug{config, tv::collect::trace{"run.jsonl"}, next_action{options["then"]},
                       tv::limits{.max_saved_bytes = std::stoull(options["max_saved_bytes"])},
                       tv::act::save_incident{options["directory"],
                                              named(options["at_least"], tv::severity::critical)}};
  debug.run_info("model", "tiny");
  debug.learning_rate(0.25);
  for (int step = 0; step < 3; ++step) {
    debug.loss(1 << step);
    debug.end_step();
  }
  if (options.contains("check")) {
    const tv::finding wrong{.kind = "wrong_gradient",
                            .severity = named(options["check"], tv::severity::critical),
                            .site = "w"};
    debug.record(tv::analysis{.kind = "gradient_check", .findings = {wrong}});
  }
  try {
    forward_pass(debug, given);
  } catch (const tv::finding_error& error) {
    std::cout << error.found().bundle << '\n';
  }
  for (const tv::finding& found : debug.snapshot().findings) {
    std::cout << found.bundle << '\n';
  }
}
