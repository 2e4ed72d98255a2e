#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <random>
#include <string>
#include <vector>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <tensorvigil/pipeline/presets.hpp>

#include "harness.hpp"
#include "minilm.hpp"
#include "support/only_finding.hpp"

namespace {

using Catch::Matchers::ContainsSubstring;
using ort_test::env;
using ort_test::feed;
using ort_test::floats_of;
using ort_test::guarded;
using ort_test::minilm_path;
using ort_test::one_thread;

/// Sentences of random words between [CLS] and [SEP]. All but the first are padded.
feed sentences(std::int64_t batch, std::int64_t length, unsigned seed = 0) {
  std::mt19937 random(seed);
  std::vector<std::int64_t> ids;
  std::vector<std::int64_t> mask;
  for (std::int64_t row = 0; row < batch; ++row) {
    const std::int64_t used =
        row == 0 ? length : std::uniform_int_distribution<std::int64_t>(2, length)(random);
    ids.push_back(101);
    for (std::int64_t word = 2; word < used; ++word) {
      ids.push_back(std::uniform_int_distribution<std::int64_t>(1996, 29000)(random));
    }
    ids.push_back(102);
    mask.resize(ids.size(), 1);
    ids.resize(static_cast<std::size_t>((row + 1) * length), 0);
    mask.resize(ids.size(), 0);
  }
  return feed{.names = {}, .values = {}, .output = "last_hidden_state"}
      .with("input_ids", {batch, length}, ids)
      .with("attention_mask", {batch, length}, mask)
      .with("token_type_ids", {batch, length}, std::vector<std::int64_t>(ids.size()));
}

bool same_bits(const std::vector<Ort::Value>& left, const std::vector<Ort::Value>& right) {
  return onnx_writer::bytes_of(floats_of(left.at(0))) ==
         onnx_writer::bytes_of(floats_of(right.at(0)));
}

/// The shapes hold for a while and then change, which is when a detector would have settled.
tv::run_snapshot healthy_run(const auto& debug, std::string_view nodes) {
  auto watch = tv::attach(debug, env(), minilm_path, one_thread(), {.nodes = nodes});
  for (unsigned step = 0; step < 60; ++step) {
    (step < 15 ? sentences(2, 6, step) : sentences(1 + step % 4, 2 + step % 11, step)).run(watch);
  }
  return debug.snapshot();
}

} // namespace

TEST_CASE("healthy MiniLM raises nothing, with padding and varying shapes") {
  const std::string_view nodes = GENERATE("", "*");
  const guarded guard;
  fixture::captured_log log;
  const tv::pipeline<tv::backend::onnxruntime, tv::preset::training> training{log.sink()};
  for (const tv::run_snapshot& seen :
       {healthy_run(guard.debug, nodes), healthy_run(training, nodes)}) {
    // Three inputs, and either four tensors a block and the output, or every computed node.
    CHECK(seen.sites.size() == 3 + (nodes.empty() ? 4 * 6 + 1 : 491));
    CHECK(seen.skipped_probes == 0);
    CHECK(seen.findings.empty());
  }
  CHECK(log.messages.empty());
  CHECK(guard.log.messages.empty());
}

TEST_CASE("a non-finite weight of MiniLM is traced to the op that reads it") {
  struct fault {
    std::string weight;
    std::size_t index;
    float value;
    std::string site;
  };
  const fault faults[] = {
      {"onnx::MatMul_800", 1000, ort_test::nan, "/encoder/layer.1/attention/self/query/MatMul"},
      {"encoder.layer.3.output.dense.bias", 7, -ort_test::inf, "/encoder/layer.3/output/dense/Add"},
      {"encoder.layer.4.attention.output.LayerNorm.weight", 0, ort_test::inf,
       "/encoder/layer.4/attention/output/LayerNorm/Mul"},
      {"embeddings.word_embeddings.weight", 101 * 384UL, ort_test::nan,
       "/embeddings/word_embeddings/Gather"}};
  for (const fault& each : faults) {
    const std::string model = ort_test::minilm_with(each.weight, each.index, each.value);
    for (const std::string_view nodes : {"", "*"}) {
      const guarded guard;
      auto watch = ort_test::attach(guard.debug, model, {.nodes = nodes});
      CHECK(sentences(2, 8).run(watch).verdict.stop);
      const tv::finding found = fixture::only_finding(guard.debug);
      CHECK(found.site == each.site);
      CHECK_THAT(found.advice, ContainsSubstring("read the weight \"" + each.weight + "\""));
    }
  }
}

TEST_CASE("an overflow in MiniLM is traced to its layer") {
  const guarded guard;
  auto watch = ort_test::attach(
      guard.debug, ort_test::minilm_with("encoder.layer.2.output.LayerNorm.weight", 5, 3e38F));
  sentences(4, 16).run(watch);
  CHECK(fixture::only_finding(guard.debug).site == "/encoder/layer.2/output/LayerNorm/Add_1");
}

TEST_CASE("watching MiniLM's layers changes no bit, and nor do its nodes if nothing is fused") {
  const bool every_node = GENERATE(false, true);
  Ort::SessionOptions options = one_thread();
  if (every_node) {
    options.SetGraphOptimizationLevel(ORT_DISABLE_ALL);
  }
  Ort::Session plain(env(), minilm_path.c_str(), options);
  const guarded guard;
  auto watch =
      tv::attach(guard.debug, env(), minilm_path, options, {.nodes = every_node ? "*" : ""});
  for (const std::int64_t batch : {1, 3}) {
    const feed inputs = sentences(batch, 11 * batch);
    CHECK(same_bits(inputs.run(watch), inputs.run(plain)));
  }
}

TEST_CASE("every node of MiniLM undoes its fusions, but only for a request that is watched") {
  Ort::Session plain(env(), minilm_path.c_str(), one_thread());
  const feed inputs = sentences(4, 32);
  const std::vector<Ort::Value> expected = inputs.run(plain);

  const guarded guard;
  guard.debug.watch_one_in(2);
  auto watch = tv::attach(guard.debug, env(), minilm_path, one_thread(), {.nodes = "*"});
  const auto watched = guard.debug.scope("watched");
  const auto passed_over = guard.debug.scope("passed over");
  CHECK(same_bits(inputs.run(watch, passed_over), expected));
  CHECK(guard.debug.snapshot().sites.empty());

  const std::vector<float> unfused = floats_of(inputs.run(watch, watched)[0]);
  const std::vector<float> fused = floats_of(expected[0]);
  float largest = 0;
  for (std::size_t at = 0; at < fused.size(); ++at) {
    largest = std::max(largest, std::abs(fused[at] - unfused[at]));
  }
  CHECK(largest > 0); // so equal bits do show which model ran
  CHECK(largest < 1e-4);

  const tv::pipeline<tv::backend::onnxruntime, tv::when<false, tv::preset::guard>> off;
  auto idle = tv::attach(off, env(), minilm_path, one_thread(), {.nodes = "*"});
  const auto request = off.scope(1);
  CHECK(same_bits(inputs.run(idle), expected));
  CHECK(same_bits(inputs.run(idle, request), expected));
}
