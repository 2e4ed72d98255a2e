#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <numbers>
#include <random>
#include <string>
#include <vector>

#include <catch2/catch_approx.hpp>
#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/collect/debug_info.hpp>
#include <tensorvigil/pipeline/pipeline.hpp>

#include "support/poison.hpp"

namespace tv = tensorvigil;
using namespace fixture;
using Catch::Approx;

namespace {

using info_pipeline = tv::pipeline<tv::backend::raw, tv::collect::debug_info>;
using names = std::vector<std::string>;
using indices = std::vector<std::uint64_t>;

tv::info::debug_info report_of(info_pipeline& debug) {
  return debug.get<tv::collect::debug_info>().result();
}

/// Draws that are the same with every standard library.
struct draws {
  std::mt19937_64 bits{7};

  double uniform() {
    return (static_cast<double>(bits() >> 12U) + 0.5) * 0x1p-52;
  }
  double normal() {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }
  double gamma(int shape) {
    double sum = 0;
    for (int i = 0; i < shape; ++i) {
      sum -= std::log(uniform());
    }
    return sum;
  }
};

std::vector<double> generate(std::size_t count, const std::function<double()>& next) {
  std::vector<double> values(count);
  std::generate(values.begin(), values.end(), next);
  return values;
}

std::vector<double> ramp(std::size_t count, double step = 1) {
  return generate(count, [step, i = 0]() mutable { return step * i++; });
}

} // namespace

TEST_CASE("a snapshot has the figures that NumPy gives for arange(1000)") {
  info_pipeline debug;
  debug.set_step(7);
  debug.parameter("fc.weight", tv::view(ramp(1000).data(), {10, 100}));
  const auto snapshot = report_of(debug).tensor_snapshots.at("fc.weight").at(0);
  CHECK(snapshot.step == 7);
  CHECK(snapshot.shape == indices{10, 100});
  CHECK(snapshot.dtype == "f64");
  CHECK(snapshot.metadata.producer_layer == "fc");
  CHECK(snapshot.metadata.memory_usage == 8000);
  CHECK_FALSE(snapshot.metadata.requires_grad);
  CHECK_FALSE(snapshot.full_values);
  CHECK(*snapshot.statistics.mean == Approx(499.5));
  CHECK(*snapshot.statistics.std == Approx(288.67499));
  CHECK(*snapshot.statistics.sparsity == Approx(0.001));
  const auto& distribution = snapshot.statistics.distribution;
  CHECK(*distribution.kurtosis == Approx(-1.2000024));
  CHECK(distribution.bin_edges.at(1) == Approx(19.98));
  CHECK(distribution.bin_edges.at(50) == 999);
  REQUIRE(distribution.histogram.size() == 50);
  for (const std::uint64_t count : distribution.histogram) {
    CHECK(static_cast<double>(count) == Approx(20).margin(1));
  }
  REQUIRE(distribution.percentiles.size() == 7);
  for (const auto& [percent, value] : distribution.percentiles) {
    CHECK(value == Approx(9.99 * percent).epsilon(0.01));
  }
}

TEST_CASE("a snapshot of empty, constant or non-finite values invents no figure") {
  info_pipeline debug;
  debug.activation("empty", std::vector<float>{});
  debug.activation("constant", std::vector<float>(200, 3));
  debug.activation("bad", poisoned());
  const auto report = report_of(debug);
  CHECK_FALSE(report.tensor_snapshots.at("empty").at(0).statistics.mean);
  CHECK(report.activation_patterns.at("constant").activation_stats.entropy == 0);
  CHECK_FALSE(report.activation_patterns.at("constant").distribution.goodness_of_fit);
  CHECK(report.tensor_snapshots.at("bad").at(0).statistics.nan_count == 1);
  CHECK(report.tensor_snapshots.at("bad").at(0).full_values->size() == 6);
  CHECK(report.health_metrics.stability_indicators.numerical_stability == 0);
  CHECK_FALSE(report.health_metrics.memory_health);
  CHECK_FALSE(report.health_metrics.performance_health);
}

TEST_CASE("the cumulative distribution functions match closed forms") {
  using namespace tv::detail::collecting;
  for (const double x : {0.01, 0.4, 0.9}) {
    CHECK(gamma_cdf(0.5, 9 * x) == Approx(std::erf(3 * std::sqrt(x))).epsilon(1e-8));
    CHECK(beta_cdf(2, 2, x) == Approx(x * x * (3 - 2 * x)).epsilon(1e-8));
    CHECK(beta_cdf(0.5, 0.5, x) == Approx(2 / std::numbers::pi * std::asin(std::sqrt(x))));
  }
  CHECK(beta_cdf(4000, 4000, 0.5) == Approx(0.5));
}

TEST_CASE("the fit names the family of a sample, and its parameters") {
  using enum tv::info::distribution_type;
  draws random;
  const struct {
    tv::info::distribution_type type;
    std::function<double()> next;
    std::map<std::string, double> parameters;
  } cases[] = {
      {normal, [&] { return 30 + 2 * random.normal(); }, {{"mean", 30}, {"std", 2}}},
      {uniform, [&] { return 0.2 + random.uniform() / 2; }, {{"min", 0.2}, {"max", 0.7}}},
      {exponential, [&] { return random.gamma(1) / 4; }, {{"rate", 4}}},
      {log_normal, [&] { return std::exp(1 + random.normal()); }, {{"mu", 1}, {"sigma", 1}}},
      {gamma, [&] { return 5 * random.gamma(3); }, {{"shape", 3}, {"scale", 5}}},
      {beta,
       [&] {
         const double part = random.gamma(5);
         return part / (part + random.gamma(2));
       },
       {{"alpha", 5}, {"beta", 2}}},
      {unknown, [&] { return std::max(0.0, random.normal()); }, {}}};
  for (const auto& each : cases) {
    const std::vector<double> values = generate(20'000, each.next);
    for (const bool statistics_only : {false, true}) {
      info_pipeline debug{tv::limits{.statistics_only = statistics_only}};
      debug.activation("x", values);
      const auto fit = report_of(debug).activation_patterns.at("x").distribution;
      REQUIRE(fit.distribution_type == each.type);
      CHECK((*fit.goodness_of_fit > 0.98) == (each.type != unknown));
      CHECK(fit.parameters.size() == each.parameters.size());
      for (const auto& [name, value] : each.parameters) {
        CHECK(fit.parameters.at(name) == Approx(value).epsilon(0.06));
      }
    }
  }
}

TEST_CASE("units are dead or saturated only if they are so throughout the window") {
  info_pipeline debug{tv::collect::debug_info{.window = 20}};
  for (int step = 0; step < 60; ++step) {
    const float early = step < 30 ? 1 : 0;
    const float rare = step == 50 ? 1 : 0;
    debug.activation("relu", tv::view(std::array{2.0F, 0.0F, early, rare}.data(), {1, 4}));
    debug.activation("tanh", tv::view(std::array{0.5F, -0.999F}.data(), {1, 2}));
    debug.end_step();
    if (step == 0) {
      CHECK_FALSE(report_of(debug).activation_patterns.at("relu").dead_neurons);
    }
  }
  const auto report = report_of(debug);
  const auto& relu = report.activation_patterns.at("relu");
  CHECK(relu.dead_neurons == indices{1, 2});
  CHECK(relu.activation_stats.active_percentage == 0.25);
  CHECK(*relu.activation_stats.entropy == Approx(2 - 0.75 * std::log2(3)));
  CHECK(report.activation_patterns.at("tanh").saturated_neurons == indices{1});
  CHECK(report.health_metrics.activation_health == 0.5);
}

TEST_CASE("gradient info has unscaled figures, flow, clipping and the update") {
  info_pipeline debug;
  debug.loss_scale(1024);
  std::vector<double> weights = ramp(400);
  for (int step = 0; step < 2; ++step) {
    for (const char* layer : {"a", "b", "c"}) {
      debug.activation(layer, clean);
    }
    debug.gradient("c.weight", std::vector<double>(4, 1e9)); // an earlier micro-batch
    debug.gradient("c.weight", std::vector<double>(4, 1024));
    debug.gradient("b.weight", std::vector<double>(4, 1.024));
    debug.gradient("a.weight", std::vector<double>(4, 1.024));
    debug.clipped(step == 1);
    weights[17] += 0.25;
    debug.parameter("a.weight", weights);
    debug.end_step();
  }
  const auto report = report_of(debug);
  const auto& first = report.gradient_info.at("a.weight");
  REQUIRE(first.size() == 2);
  CHECK_FALSE(first[0].update_magnitude);
  CHECK_FALSE(first[0].clipped);
  CHECK(first[1].clipped);
  CHECK(*first[1].update_magnitude == Approx(0.25));
  CHECK(*first[1].gradient_stats.norm == Approx(0.002));
  CHECK(*first[1].gradient_flow.efficiency == Approx(0.001));
  CHECK(first[1].gradient_flow.bottlenecks == names{"b"});
  CHECK(first[1].gradient_flow.direction == tv::info::flow_direction::backward);
  CHECK(report.gradient_info.at("c.weight").at(1).gradient_flow.bottlenecks.empty());
  CHECK(report.tensor_snapshots.at("c.weight").back().full_values == std::vector<double>(4, 1));
  CHECK(report.health_metrics.gradient_health == 1);
}

TEST_CASE("memory health falls with steady growth, but for its largest leap") {
  info_pipeline debug;
  for (const unsigned bytes : {100U, 200U, 1200U, 1300U, 1400U, 1500U}) {
    debug.memory_usage(bytes);
    debug.end_step();
  }
  const auto health = report_of(debug).health_metrics;
  CHECK(*health.memory_health == Approx((1100.0 + 1200 + 1200) / (1300 + 1400 + 1500)));
  CHECK(health.overall_health == health.memory_health);
}

TEST_CASE("the resident size counts for memory health once it is found to leak") {
  tv::detail::collecting::health_record record(8);
  const tv::run_state run;
  for (const double bytes : {100, 200, 300, 400}) {
    record.add(tv::scalar_event{{"memory_usage"}, run, tv::scalar_kind::memory_usage, 7, {}});
    record.add(tv::scalar_event{{"memory.resident_bytes"}, run, tv::scalar_kind::gauge, bytes, {}});
  }
  CHECK(record.report({}, {}, {}, {}).memory_health == 1);
  std::vector<tv::info::anomaly> found(1);
  found[0].kind = "memory_leak";
  found[0].severity = tv::severity::low;
  found[0].location = "memory.resident_bytes";
  CHECK(*record.report({}, {}, found, {}).memory_health == Approx(400.0 / 700));
}

TEST_CASE("health metrics follow their formulas") {
  info_pipeline debug;
  for (const unsigned level : {4U, 4U, 2U, 2U}) {
    debug.loss(level);
    debug.validation_loss(3);
    debug.gradient("w", std::array{0.5 * level});
    debug.memory_usage(400 / level);
    debug.step_time(level);
    debug.end_step();
  }
  const auto health = report_of(debug).health_metrics;
  const auto& stability = health.stability_indicators;
  CHECK(health.memory_health == 1); // one leap is no growth
  CHECK(health.performance_health == 1);
  CHECK(*health.overall_health == Approx(1));
  CHECK(*stability.training_stability == Approx(1 - 2.0 / 18));
  CHECK(*stability.memory_stability == Approx(1 - 100.0 / 900));
  CHECK(*stability.convergence_indicators.loss_convergence == Approx(2.0 / 3));
  CHECK(*stability.convergence_indicators.gradient_convergence == Approx(0.5));
  CHECK(stability.convergence_indicators.validation_convergence == 1);
  CHECK_FALSE(stability.convergence_indicators.parameter_convergence);
}

TEST_CASE("findings become anomalies and performance issues") {
  using enum tv::info::anomaly_type;
  info_pipeline debug{tv::collect::debug_info{.max_anomalies = 4}};
  debug.activation("fc", clean);
  debug.memory_usage(4096);
  auto& state = debug.get<tv::collect::debug_info>();
  state.on_finding({.kind = "non_finite",
                    .severity = tv::severity::critical,
                    .site = "fc.weight",
                    .role = tv::role::gradient,
                    .evidence = {{"nan_count", 0}, {"positive_infinity_count", 2}}});
  state.on_finding({.kind = "my_own"});
  state.on_finding({.kind = "plateau"});
  state.on_finding({.kind = "slowdown", .evidence = {{"usual_seconds", 1}, {"seconds", 4}}});
  state.on_finding({.kind = "memory_leak", .evidence = {{"growth_bytes", 1}, {"first_bytes", 9}}});
  const auto report = state.result();
  REQUIRE(report.anomalies.size() == 4);
  CHECK(report.left_out->anomalies == 1);
  CHECK(report.anomalies[0].anomaly_type == infinite_values);
  CHECK(report.anomalies[0].context.related_tensors == names{"fc.weight", "fc"});
  CHECK(report.anomalies[0].context.environment.memory_usage == 4096);
  CHECK(report.anomalies[1].anomaly_type == numeric_instability);
  CHECK(report.anomalies[1].kind == "my_own");
  CHECK(report.anomalies[2].anomaly_type == performance_degradation);
  CHECK(report.performance_issues.at(0).impact == 0.75);
  CHECK(report.performance_issues.at(1).impact == 0.1);
  CHECK(report.health_metrics.overall_health == 0.1);
}

TEST_CASE("histories are bounded and by phase, and the report says what it left out") {
  info_pipeline debug{
      tv::debug_config{.max_tracked_tensors = 2, .max_gradient_history = 3, .sampling_rate = 0},
      tv::log_sink{[](tv::severity, std::string_view) {}}};
  debug.phase(tv::phase::evaluation);
  debug.activation("x", clean);
  debug.phase(tv::phase::training);
  for (int step = 0; step < 20; ++step) {
    debug.activation("x", clean);
    debug.gradient("w", clean);
    debug.gradient("beyond", clean);
    debug.end_step();
  }
  const auto report = report_of(debug);
  CHECK(report.gradient_info.at("w").size() == 3);
  CHECK(report.gradient_info.at("w").at(0).step == 17);
  CHECK(report.tensor_snapshots.at("x").size() == 1 + 8);
  CHECK(report.tensor_snapshots.at("x").back().statistics.distribution.histogram.empty());
  CHECK(report.activation_patterns.at("x [evaluation]").phase == tv::phase::evaluation);
  CHECK_FALSE(report.activation_patterns.at("x").activation_stats.entropy);
  CHECK(report.left_out->untracked_probes == 20);
  CHECK(report.left_out->unsampled_steps == 20);
  CHECK(report.left_out->snapshots == 24);
  CHECK(report.left_out->gradient_steps == 17);
}
