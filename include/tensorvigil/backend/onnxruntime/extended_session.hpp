#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include <onnxruntime_cxx_api.h>

#include <tensorvigil/backend/onnxruntime/plan.hpp>
#include <tensorvigil/backend/onnxruntime/site_explainer.hpp>
#include <tensorvigil/backend/onnxruntime/value.hpp>
#include <tensorvigil/core/op_details.hpp>
#include <tensorvigil/probe.hpp>

namespace tensorvigil::detail::onnxruntime {

/// The arguments of `Ort::Session::Run`.
struct run_call {
  const Ort::RunOptions& options;
  std::span<const char* const> input_names;
  std::span<const Ort::Value> inputs;
  std::span<const char* const> output_names;
  std::span<Ort::Value> outputs;

  void make_on(Ort::Session& session) const {
    session.Run(options, input_names.data(), inputs.data(), inputs.size(), output_names.data(),
                outputs.data(), outputs.size());
  }
};

/// The values of one run.
struct run_values {
  std::vector<Ort::Value> owned = {};
  std::vector<const OrtValue*> of_sites = {}; ///< null for an input that was left to its default
};

/// A session of the model in which every watched value is an output.
class extended_session {
public:
  extended_session(Ort::Session session, plan watched)
      : session_(std::move(session)), plan_(std::move(watched)) {
    for (std::size_t index = 0; index < plan_.sites.size(); ++index) {
      site_of_.emplace(plan_.sites[index].value, index);
    }
  }

  /// Makes the call, and fetches the watched values along with the caller's.
  [[nodiscard]] run_values run(const run_call& call) {
    std::vector<const char*> names(call.output_names.begin(), call.output_names.end());
    std::vector<OrtValue*> fetched(call.outputs.begin(), call.outputs.end());
    std::vector<bool> asked(plan_.sites.size());
    for (const char* name : names) {
      if (const auto found = site_of_.find(name); found != site_of_.end()) {
        asked[found->second] = true;
      }
    }
    for (std::size_t index = 0; index < plan_.sites.size(); ++index) {
      if (!asked[index] && !plan_.sites[index].is_input()) {
        names.push_back(plan_.sites[index].value.c_str());
      }
    }
    fetched.resize(names.size());
    const std::vector<const OrtValue*> inputs(call.inputs.begin(), call.inputs.end());
    run_values values{.of_sites = std::vector<const OrtValue*>(plan_.sites.size())};
    values.owned.reserve(fetched.size());

    // The C function leaves the caller's preallocated outputs with the caller if it fails.
    Ort::ThrowOnError(Ort::GetApi().Run(session_, call.options, call.input_names.data(),
                                        inputs.data(), inputs.size(), names.data(), names.size(),
                                        fetched.data()));
    for (std::size_t at = 0; at < fetched.size(); ++at) {
      if (at >= call.outputs.size()) {
        values.owned.emplace_back(fetched[at]);
      } else if (static_cast<OrtValue*>(call.outputs[at]) == nullptr) {
        call.outputs[at] = Ort::Value(fetched[at]);
      }
      place(names[at], fetched[at], values);
    }
    for (std::size_t at = 0; at < inputs.size(); ++at) {
      place(call.input_names[at], inputs[at], values);
    }
    return values;
  }

  /// Probes the sites in order, so that the first bad one is the origin. True if one raised alarm.
  bool report(const probe& to, const run_values& values) const {
    bool alarm = false;
    const bool wants_ops = to.interest().ops;
    for (std::size_t index = 0; index < plan_.sites.size(); ++index) {
      const planned_site& site = plan_.sites[index];
      if (values.of_sites[index] == nullptr) {
        continue;
      }
      if (wants_ops && !site.is_input()) {
        alarm = report_op(to, index, values).alarm || alarm;
      }
      const site_explainer why(plan_, values.of_sites, index);
      // The engine holds a run to the shapes that the model declares, and any other may vary.
      const hints hint{.varying_axes = {0, 1, 2, 3, 4, 5, 6, 7},
                       .intermediate = site.intermediate,
                       .absorbs = site.absorbs,
                       .explainer = &why};
      alarm = to.activation(site.name, value_source(values.of_sites[index]), hint).alarm || alarm;
    }
    for (const std::string& name : plan_.subgraphs) {
      to.activation(name, unreadable{view_error::out_of_reach}, {.intermediate = true});
    }
    return alarm;
  }

private:
  void place(std::string_view name, const OrtValue* value, run_values& values) const {
    if (const auto found = site_of_.find(name); found != site_of_.end()) {
      values.of_sites[found->second] = value;
    }
  }

  /// The engine tells no node's time, so there is none.
  [[nodiscard]] verdict report_op(const probe& to, std::size_t index,
                                  const run_values& values) const {
    const planned_site& site = plan_.sites[index];
    if (site.inputs_known && to.interest().op_details) {
      return report_in_detail(to, index, values);
    }
    std::vector<std::string_view> inputs;
    for (const auto& source : site.sources) {
      const std::string_view name = plan_.sites[source.what].name;
      if (values.of_sites[source.what] != nullptr &&
          std::ranges::find(inputs, name) == inputs.end()) {
        inputs.push_back(name);
      }
    }
    return to.op({.name = site.name, .type = site.type, .inputs = inputs});
  }

  /// Its inputs are then the node's own, the stored ones too.
  [[nodiscard]] verdict report_in_detail(const probe& to, std::size_t index,
                                         const run_values& values) const {
    const auto layout_at = [&](std::size_t at) {
      return value_source(values.of_sites[at]).layout();
    };
    const planned_site& site = plan_.sites[index];
    std::vector<std::string_view> names;
    std::vector<op_tensor> inputs;
    for (const planned_argument& each : site.arguments) {
      names.emplace_back(each.name);
      inputs.push_back({each.site ? layout_at(*each.site) : tensor_layout{}});
      inputs.back().has_layout = each.site.has_value();
      if (const stored_value* const stored = stored_for(each, values.of_sites)) {
        inputs.back() = {.layout = stored->summary.layout, .kind = stored->summary.kind};
      }
    }
    const op_tensor output{layout_at(index)};
    const op_details details{inputs, {&output, 1}};
    return to.op({.name = site.name, .type = site.type, .inputs = names, .details = &details});
  }

  Ort::Session session_;
  plan plan_;
  std::unordered_map<std::string_view, std::size_t> site_of_; // by value; it points into the plan
};

} // namespace tensorvigil::detail::onnxruntime
