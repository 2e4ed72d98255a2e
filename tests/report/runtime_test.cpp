#include <fstream>
#include <string>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/analyze/audit_trace.hpp>
#include <tensorvigil/collect/runtime_summary.hpp>
#include <tensorvigil/collect/trace.hpp>
#include <tensorvigil/report/runtime_json.hpp>
#include <tensorvigil/tensorvigil.hpp>

#include "support/captured_log.hpp"
#include "support/scratch_directory.hpp"

namespace tv = tensorvigil;
namespace runtime = tv::runtime;

namespace {

using audited = tv::pipeline<tv::backend::raw, tv::collect::runtime_summary, tv::collect::trace>;
using floats = std::vector<float>;
using parameters = std::vector<runtime::parameter_id>;

constexpr float infinity = std::numeric_limits<float>::infinity();

void train(const audited& debug) {
  debug.run_info("entrypoint", "fit");
  debug.run_info("build_id", "b2");
  debug.loss_scale(8);
  const floats ones(12, 1);
  for (int step = 0; step < 4; ++step) {
    debug.activation("batched", tv::view(ones.data(), {step + 1, 3}), {.varying_axes = {0}});
    debug.activation("reshaped", tv::view(ones.data(), {2, step < 2 ? 3 : 4}),
                     {.varying_axes = {0}});
    debug.activation("gate", floats(4, 0.999F), {.kind = tv::activation_kind::sigmoid});
    debug.activation("mask", floats{0, -infinity}, {.expected = tv::expect::negative_infinity});
    debug.op({.name = "gate", .type = "sigmoid", .nanoseconds = 10 + step});
    debug.edge({"gate", "mask", 3 + static_cast<std::uint64_t>(step) / 3});
    debug.gradient("learns", floats{step == 0 || step == 2 ? infinity : 1});
    debug.gradient("flat", floats{0});
    for (const char* name : {"learns", "flat", "unused"}) {
      debug.parameter(name, floats{1});
    }
    debug.parameter("frozen", floats{1}, {.trainable = false});
    debug.end_step({.skipped = step == 0});
  }
}

} // namespace

TEST_CASE("a live run, its trace and its JSON give one runtime summary") {
  const fixture::scratch_directory folder;
  runtime::summary live;
  runtime::audit audit;
  {
    const audited debug{tv::collect::runtime_summary{.analysis_id = "a1", .build_id = "b1"},
                        tv::collect::trace{folder / "run.jsonl"}};
    train(debug);
    live = debug.get<tv::collect::runtime_summary>().result();
    audit = debug.get<tv::collect::runtime_summary>().audit();
  }
  CHECK(live ==
        runtime::summary{.trace_schema = "tensorvigil/trace/1",
                         .entrypoint = "fit",
                         .tensor_observations = 32,
                         .operation_observations = 4,
                         .gradient_observations = 12,
                         .missing_gradients = 1,
                         .zero_gradients = 1,
                         .tensor_conflicts = 1,
                         .identity_mismatches = 1,
                         .first_non_finite_step = 2, // neither the mask nor the skipped step
                         .saturating_activations = 1,
                         .value_observations = 32,
                         .execution_phase = runtime::execution_phase::train,
                         .avg_operation_duration_ns = 11,
                         .edge_timings = {{"gate", "mask", {4, 3, 3, 4}}}});
  CHECK(audit ==
        runtime::audit{
            .missing_gradients = {{"model", "unused"}},
            .zero_gradients = {{"model", "flat"}},
            .tensor_conflicts = {{"reshaped", runtime::conflict_kind::shape, {"[*, 3]", "[*, 4]"}}},
            .identity_mismatches = {{runtime::identity_field::build_id, "b1", "b2"}},
            .saturating_activations = {{"value", "gate"}}});

  const runtime::audit_result stored = runtime::audit_trace(folder / "run.jsonl", {"a1", "b1"});
  CHECK(stored.summary == live);
  CHECK(stored.audit == audit);
  CHECK(tv::report::parse_runtime_summary(tv::report::to_json(live)).value == live);
  REQUIRE_FALSE(tv::report::save(folder / "audit.json", tv::report::to_json(audit)));
  CHECK(tv::report::load_runtime_audit(folder / "audit.json").value == audit);
}

TEST_CASE("a forward value sets the first non-finite step, and a transpose is a conflict") {
  audited debug{tv::collect::trace{"/dev/null"}};
  const floats values = {1, 2, 3, 4};
  debug.phase(tv::phase::inference);
  debug.activation("h", tv::view(values.data(), {2, 2}));
  debug.parameter("h", values); // another site, whatever its name
  debug.set_step(7);
  debug.activation("h", tv::view(values.data(), {2, 2}, {1, 2}));
  debug.loss(static_cast<double>(infinity));

  const auto& seen = debug.get<tv::collect::runtime_summary>();
  CHECK(seen.result().first_non_finite_step == 7);
  CHECK(seen.result().execution_phase == runtime::execution_phase::infer);
  CHECK(seen.audit().tensor_conflicts ==
        std::vector<runtime::tensor_conflict>{
            {"h", runtime::conflict_kind::layout, {"contiguous", "strided"}}});
}

TEST_CASE("a candle-graph file is audited, or refused with its line") {
  const fixture::scratch_directory folder;
  std::ofstream(folder / "theirs.jsonl")
      << R"({"kind":"gradient","event_id":"g","root":"m","key":"w","state":"missing"})" << '\n'
      << R"({"kind":"meta","schema":"candle-graph/runtime/1","entrypoint":"e","profile":"p"})";
  CHECK(runtime::audit_trace(folder / "theirs.jsonl").audit.missing_gradients ==
        parameters{{"m", "w"}});

  std::ofstream(folder / "theirs.jsonl", std::ios::app) << "\n{\"kind\":\"span\"}\n";
  const runtime::audit_result refused = runtime::audit_trace(folder / "theirs.jsonl");
  CHECK(fixture::contains(refused.error.value().message(), "line 3"));
  CHECK(refused.summary == runtime::summary{});
}

TEST_CASE("a summary's JSON follows candle-graph's rules for what is absent") {
  const std::string json = tv::report::to_json(runtime::summary{});
  CHECK(fixture::contains(json, R"("entrypoint": null)"));
  CHECK(!fixture::contains(json, "first_non_finite_step"));

  const std::string required = R"("trace_schema": "s", "tensor_observations": 1,
      "gradient_observations": 0, "missing_gradients": 0, "zero_gradients": 0)";
  const auto old = tv::report::parse_runtime_summary("{" + required + R"(,
      "non_finite_gradients": 0,
      "edge_timings": [{"from": "a", "to": "b", "avg_duration_ns": 5, "samples": 2}]})");
  CHECK(old.value == runtime::summary{.trace_schema = "s",
                                      .tensor_observations = 1,
                                      .edge_timings = {{"a", "b", {2, 5}}}});
  CHECK(tv::report::parse_runtime_summary("{" + required + "}").error.value().place ==
        "non_finite_gradients");
}
