#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "backend/llama/engine.hpp"
#include "backend/llama/recorded.hpp"
#include "support/captured_log.hpp"

namespace {

using fixture::contains;
using fixture::names;
using fixture::recorded;
using fixture::recorder;

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

/// A scheduler with two backends, so that a graph can be split.
struct scheduler {
  ggml_backend_ptr first;
  ggml_backend_ptr second{ggml_backend_dev_init(fixture::cpu_device(), nullptr)};
  ggml_backend_sched_ptr handle;

  explicit scheduler(ggml_backend_dev_t device = fixture::cpu_device())
      : first(ggml_backend_dev_init(device, nullptr)) {
    ggml_backend_t backends[] = {first.get(), second.get()};
    handle.reset(ggml_backend_sched_new(backends, nullptr, 2, 256, false, false));
  }
};

/// One graph, in memory of its own.
class graph {
public:
  explicit graph(const scheduler& runner) : runner_(runner.handle.get()) {
    ggml_backend_sched_reset(runner_);
  }

  operator ggml_context*() const noexcept {
    return context_.get();
  }

  /// Rows of `width`, in the allocator's memory, which ops may write over.
  ggml_tensor* input(const char* name, std::int64_t width, std::vector<float> values) {
    const auto rows = static_cast<std::int64_t>(values.size()) / width;
    ggml_tensor* tensor =
        ggml_set_name(ggml_new_tensor_2d(*this, GGML_TYPE_F32, width, rows), name);
    ggml_set_input(tensor);
    inputs_.emplace_back(tensor, std::move(values));
    return tensor;
  }

  /// A tensor that has a buffer already.
  ggml_tensor* resident(const char* name, ggml_tensor* tensor, const void* bytes,
                        ggml_backend_buffer_usage usage,
                        ggml_backend_buffer_type_t type = ggml_backend_cpu_buffer_type()) {
    const std::size_t size = ggml_backend_buft_get_alloc_size(type, tensor);
    ggml_backend_buffer_t buffer =
        buffers_.emplace_back(ggml_backend_buft_alloc_buffer(type, size)).get();
    ggml_backend_buffer_set_usage(buffer, usage);
    ggml_backend_tensor_alloc(buffer, tensor, ggml_backend_buffer_get_base(buffer));
    ggml_backend_tensor_set(tensor, bytes, 0, bytes != nullptr ? ggml_nbytes(tensor) : 0);
    return ggml_set_name(tensor, name);
  }

  ggml_tensor* weight(const char* name, std::int64_t width, const std::vector<float>& values) {
    const auto rows = static_cast<std::int64_t>(values.size()) / width;
    return resident(name, ggml_new_tensor_2d(*this, GGML_TYPE_F32, width, rows), values.data(),
                    GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
  }

  void add(ggml_tensor* node) {
    ggml_build_forward_expand(nodes_, node);
  }

  void compute(ggml_tensor* result) {
    ggml_set_output(result);
    add(result);
    REQUIRE(ggml_backend_sched_alloc_graph(runner_, nodes_));
    again();
  }

  void again() {
    for (const auto& [tensor, values] : inputs_) {
      ggml_backend_tensor_set(tensor, values.data(), 0, ggml_nbytes(tensor));
    }
    REQUIRE(ggml_backend_sched_graph_compute(runner_, nodes_) == GGML_STATUS_SUCCESS);
  }

private:
  ggml_backend_sched_t runner_;
  ggml_context_ptr context_{ggml_init({std::size_t{1} << 20U, nullptr, true})};
  ggml_cgraph* nodes_ = ggml_new_graph_custom(context_.get(), 256, false);
  std::vector<std::pair<ggml_tensor*, std::vector<float>>> inputs_;
  std::vector<ggml_backend_buffer_ptr> buffers_;
};

/// Two layers, with a name that repeats and nodes that have none.
ggml_tensor* perceptron(graph& g, float second_weight = 1, float pixel = 1) {
  ggml_tensor* x = g.input("x", 2, {1, 2, pixel, 4});
  x = ggml_set_name(ggml_mul_mat(g, g.weight("w1", 2, {1, 0, 0, 1}), ggml_scale(g, x, 2)), "dense");
  x = ggml_relu(g, ggml_relu(g, ggml_reshape_2d(g, x, 2, 2)));
  x = ggml_set_name(ggml_mul_mat(g, g.weight("w2", 2, {1, 0, second_weight, 1}), x), "dense");
  return ggml_soft_max(g, x);
}

const names perceptron_sites = {"SCALE",        "dense",   "dense/RELU",
                                "dense/RELU#2", "dense#2", "dense#2/SOFT_MAX"};

tv::finding only_finding(const recorded& debug) {
  const std::vector<tv::finding> findings = debug.snapshot().findings;
  REQUIRE(findings.size() == 1);
  return findings.front();
}

/// A scheduler under a pipeline.
struct watched {
  explicit watched(const tv::ggml_options& options = {},
                   ggml_backend_dev_t device = fixture::cpu_device())
      : runner(device), watch(tv::attach(debug, runner.handle.get(), options)) {}

  recorder& seen() {
    return debug.get<recorder>();
  }

  fixture::captured_log log;
  recorded debug{log.sink()};
  scheduler runner;
  tv::ggml_watch<> watch;
};

} // namespace

TEST_CASE("a plain graph is watched at every node, each under a name of its own") {
  watched w;
  graph g(w.runner);
  g.compute(perceptron(g));
  CHECK(w.seen().sites == perceptron_sites);
  CHECK(w.seen().outputs == names{"dense#2/SOFT_MAX"});
  CHECK(w.debug.snapshot().findings.empty());

  const recorder::op product = w.seen().op_at("dense#2");
  CHECK(product.type == "MUL_MAT");
  CHECK(product.inputs == names{"w2", "dense/RELU#2"});
  CHECK(product.nanoseconds.has_value());
  CHECK(w.seen().op_at("dense/RELU").inputs == names{"dense"}); // through the view
}

TEST_CASE("names hold from graph to graph, whether or not steps are ended") {
  const bool ends_steps = GENERATE(true, false);
  watched w;
  std::vector<std::unique_ptr<graph>> kept; // so that each lies elsewhere in memory
  for (int round = 0; round < 6; ++round) {
    w.seen().sites.clear();
    if (round % 2 == 0) {
      graph& g = *kept.emplace_back(std::make_unique<graph>(w.runner));
      g.compute(perceptron(g));
    } else {
      kept.back()->again();
    }
    CHECK(w.seen().sites == perceptron_sites);
    if (ends_steps) {
      w.debug.end_step();
    }
  }
}

TEST_CASE("a plain graph that names its layers is watched at those") {
  watched w;
  graph g(w.runner);
  ggml_tensor* x = g.input("x", 2, {1, 2});
  for (const char* name : {"l_out-0", "l_out-1"}) {
    x = ggml_set_name(ggml_sqr(g, ggml_neg(g, x)), name);
  }
  g.compute(ggml_set_name(ggml_sum(g, x), "total"));
  w.seen().sites.clear();
  g.again();
  CHECK(w.seen().sites == names{"l_out-0", "l_out-1", "total"});
}

TEST_CASE("the other names that llama.cpp has for a last layer and for logits are watched") {
  watched w;
  graph g(w.runner);
  ggml_tensor* x = g.input("x", 2, {1, 2});
  for (const char* name : {"l_out-0", "h_pre_norm", "result_output_with_img_logits"}) {
    x = ggml_set_name(ggml_sqr(g, ggml_neg(g, x)), name);
  }
  g.compute(ggml_set_name(ggml_set_1d(g, x, g.input("floor", 1, {-1}), 0), "result_output"));
  w.seen().sites.clear();
  g.again();
  CHECK(w.seen().sites == names{"l_out-0", "h_pre_norm", "result_output_with_img_logits"});
}

TEST_CASE("a pattern chooses nodes, and one that fits none does not pass for clean") {
  watched some({.nodes = "draft/dense|*SOFT*", .prefix = "draft/"});
  graph g(some.runner);
  g.compute(perceptron(g));
  some.debug.end_step();
  CHECK(some.seen().sites == names{"draft/dense", "draft/dense#2/SOFT_MAX"});
  CHECK(some.debug.snapshot().skipped_probes == 0);

  watched none({.nodes = "desne"});
  graph h(none.runner);
  h.compute(perceptron(h));
  none.debug.end_step();
  CHECK(none.debug.snapshot().skipped_probes == 1);
  CHECK(none.log.count(R"("desne" was not checked)") == 1);
}

TEST_CASE("a finding names the weight or the input, even one that the op wrote over") {
  watched w;
  graph g(w.runner);
  SECTION("weight") {
    g.compute(perceptron(g, infinity));
    CHECK(only_finding(w.debug).site == "dense#2");
    CHECK(contains(only_finding(w.debug).advice,
                   R"(the weight "w2", which has 1 non-finite value, first at index [1, 0])"));
  }
  SECTION("input") {
    g.compute(perceptron(g, 1, not_a_number));
    CHECK(only_finding(w.debug).site == "SCALE");
    CHECK(contains(only_finding(w.debug).advice,
                   R"("x", which has 1 non-finite value, first at index [0, 0, 1, 0])"));
  }
  SECTION("an overflow in place") {
    ggml_tensor* x = g.input("x", 2, {1, 3e38F});
    ggml_tensor* scaled = ggml_scale(g, x, 2);
    g.compute(ggml_neg(g, scaled));
    REQUIRE(scaled->data == x->data);
    CHECK(contains(only_finding(w.debug).advice, "SCALE made it from finite inputs"));
  }
  SECTION("log(softmax(x))") {
    g.compute(ggml_log(g, ggml_soft_max(g, g.input("x", 2, {0, 200}))));
    CHECK(only_finding(w.debug).site == "LOG");
  }
}

TEST_CASE("masks raise nothing, but a row that is masked entirely does") {
  watched w({.nodes = GENERATE("*", "ADD|SOFT_MAX")});
  graph g(w.runner);
  ggml_tensor* scores = ggml_sqr(g, g.input("x", 2, {1, 2, 3, 4}));
  const auto attend = [&](ggml_tensor* mask) {
    g.compute(ggml_soft_max(g, ggml_add(g, mask, scores)));
    return w.debug.snapshot().findings.size();
  };
  SECTION("from an input") {
    CHECK(attend(ggml_scale(g, g.input("mask", 2, {0, -infinity, 0, 0}), 0.5F)) == 0);
  }
  SECTION("from an op") {
    CHECK(attend(ggml_diag_mask_inf(g, ggml_neg(g, scores), 0)) == 0);
  }
  SECTION("from a step function") {
    CHECK(attend(ggml_log(g, ggml_step(g, g.input("keep", 2, {1, -1, 1, 1})))) == 0);
  }
  SECTION("from a triangle of a fill") {
    ggml_tensor* filled = ggml_fill(g, ggml_neg(g, scores), -infinity);
    CHECK(attend(ggml_roll(g, ggml_tri(g, filled, GGML_TRI_TYPE_UPPER), 1, 0, 0, 0)) == 0);
  }
  SECTION("a whole row") {
    REQUIRE(attend(g.input("mask", 2, {0, 0, -infinity, -infinity})) == 1);
    CHECK(only_finding(w.debug).site == "SOFT_MAX");
    CHECK(only_finding(w.debug).index == tv::axes{0, 0, 1, 0});
    CHECK(contains(only_finding(w.debug).advice, "masked entirely"));
  }
}

TEST_CASE("an overflow at a node that is not watched is not taken for a mask") {
  watched w({.nodes = "ADD"});
  graph g(w.runner);
  ggml_tensor* x = g.input("x", 2, {1, 200});
  g.compute(ggml_add(g, ggml_exp(g, x), ggml_neg(g, x)));
  CHECK(contains(only_finding(w.debug).advice, "Watch every node"));
}

TEST_CASE("the unwritten part of a cache raises nothing until an op reads it") {
  const std::int64_t rows_read = GENERATE(1, 2);
  watched w;
  graph g(w.runner);
  const std::vector<float> garbage(8, not_a_number);
  const std::int32_t row = 0;
  ggml_tensor* cache = g.resident("cache", ggml_new_tensor_2d(g, GGML_TYPE_F32, 2, 4),
                                  garbage.data(), GGML_BACKEND_BUFFER_USAGE_ANY);
  ggml_tensor* slot = g.resident("slot", ggml_new_tensor_1d(g, GGML_TYPE_I32, 1), &row,
                                 GGML_BACKEND_BUFFER_USAGE_ANY);
  ggml_tensor* key = g.input("key", 2, {1, 2});
  g.add(ggml_set_rows(g, cache, key, slot));
  g.add(ggml_sqr(g, ggml_view_2d(g, cache, 2, 0, cache->nb[1], 0)));
  g.compute(ggml_mul_mat(g, ggml_view_2d(g, cache, 2, rows_read, cache->nb[1], 0), key));
  CHECK(w.seen().sites.size() == 1);
  CHECK(w.debug.snapshot().skipped_probes == 0);
  if (rows_read == 1) {
    CHECK(w.debug.snapshot().findings.empty());
  } else {
    CHECK(contains(only_finding(w.debug).advice,
                   R"("cache", which has 2 non-finite values, first at index [0, 0, 1, 0])"));
  }
}

TEST_CASE("snapshots that a recurrent op leaves unwritten raise nothing, but its output does") {
  const float value = GENERATE(1.0F, not_a_number);
  watched w;
  graph g(w.runner);
  ggml_tensor* key = g.input("key", 2, {1, 0});
  ggml_tensor* gate = g.input("gate", 1, {0.5F});
  // One token, and room for two snapshots of a state of 2 x 2.
  ggml_tensor* result = ggml_gated_delta_net(g, key, key, g.input("value", 2, {value, 1}), gate,
                                             gate, g.input("state", 4, std::vector<float>(8)));
  const std::vector<float> garbage(10, not_a_number);
  g.compute(g.resident("delta", result, garbage.data(), GGML_BACKEND_BUFFER_USAGE_COMPUTE));
  CHECK(w.seen().sites == names{"delta"});
  CHECK(w.debug.snapshot().findings.size() == (tv::is_finite(value) ? 0 : 1));
}

TEST_CASE("each of ggml's gated units is known as a product") {
  for (int op = 0; op < GGML_GLU_OP_COUNT; ++op) {
    const char* const name = ggml_glu_op_name(static_cast<ggml_glu_op>(op));
    CAPTURE(name);
    CHECK(tv::detail::ops::family_of(name) == tv::detail::ops::family::multiply);
  }
}

TEST_CASE("the mechanism is named") {
  watched w;
  graph g(w.runner);
  const auto cause = [&](ggml_tensor* result) {
    g.compute(result);
    return only_finding(w.debug).cause.value_or(tv::root_cause{});
  };
  SECTION("a product with f16 weights casts its other input") {
    const std::vector<tv::float16> halves(4, tv::float16::nearest(0.01));
    ggml_tensor* weight = g.resident("w", ggml_new_tensor_2d(g, GGML_TYPE_F16, 2, 2), halves.data(),
                                     GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
    const tv::root_cause found = cause(ggml_mul_mat(g, weight, g.input("x", 2, {1, 1e5F})));
    CHECK(found.mechanism == tv::mechanism::hidden_cast);
    CHECK(found.input == "x");
    CHECK(found.scale_exponent == -1);
  }
  SECTION("a residual sum in f16") {
    ggml_tensor* x = ggml_cast(g, g.input("x", 2, {1, 2, 3, 4e4F}), GGML_TYPE_F16);
    const tv::root_cause found = cause(ggml_add(g, x, x));
    CHECK(found.mechanism == tv::mechanism::overflow);
    CHECK(found.op == "ADD");
    CHECK(found.channel == 1);
  }
  SECTION("a norm absorbs an infinity") {
    ggml_tensor* x = g.input("x", 2, {0, 0, 1, 1e20F});
    const tv::root_cause found = cause(ggml_add(g, ggml_rms_norm(g, x, 1e-6F), x));
    CHECK(found.mechanism == tv::mechanism::absorbed_infinity);
    CHECK(found.row == tv::axes{0, 0, 1});
  }
  SECTION("also in place") {
    ggml_tensor* x = ggml_neg(g, g.input("x", 2, {0, 0, 1, 1e20F}));
    ggml_tensor* normed = ggml_rms_norm(g, x, 1e-6F);
    CHECK(cause(ggml_neg(g, normed)).row == tv::axes{0, 0, 1});
    CHECK(normed->data == x->data);
  }
  SECTION("router weights that underflow") {
    ggml_tensor* weights = ggml_sigmoid(g, g.input("logits", 2, {1, 2, -200, -300}));
    const tv::root_cause found = cause(ggml_div(g, weights, ggml_sum_rows(g, weights)));
    CHECK(found.mechanism == tv::mechanism::zero_by_zero);
    CHECK(found.row == tv::axes{0, 0, 1});
  }
}

TEST_CASE("a masked row that a cache gives back later is laid to the step that wrote it") {
  const tv::pipeline<tv::backend::ggml, tv::detect::non_finite> debug;
  const scheduler runner;
  const auto watch = tv::attach(debug, runner.handle.get());
  graph writing(runner);
  const std::vector<float> zeros(8);
  const std::int32_t rows[] = {1, 2};
  ggml_tensor* cache = writing.resident("cache", ggml_new_tensor_2d(writing, GGML_TYPE_F32, 2, 4),
                                        zeros.data(), GGML_BACKEND_BUFFER_USAGE_ANY);
  ggml_tensor* slots = writing.resident("slots", ggml_new_tensor_1d(writing, GGML_TYPE_I32, 2),
                                        rows, GGML_BACKEND_BUFFER_USAGE_ANY);
  ggml_tensor* scores = writing.input("scores", 2, {1, -infinity, -infinity, -infinity});
  writing.compute(ggml_set_rows(writing, cache, ggml_soft_max(writing, scores), slots));
  debug.end_step();
  debug.end_step();

  graph reading(runner);
  reading.compute(ggml_mul_mat(reading, ggml_view_2d(reading, cache, 2, 4, cache->nb[1], 0),
                               reading.input("query", 2, {2, -1})));
  const std::vector<tv::finding> findings = debug.snapshot().findings;
  REQUIRE(findings.size() == 1);
  CHECK(findings[0].cause.value_or(tv::root_cause{}).row == tv::axes{0, 0, 1});
  CHECK(findings[0].step == 0);
  CHECK(findings[0].last_step == 2);
}

TEST_CASE("a repacked weight is named as unreadable, and is never fetched") {
  const auto extra_types =
      reinterpret_cast<ggml_backend_dev_get_extra_bufts_t>(ggml_backend_reg_get_proc_address(
          ggml_backend_dev_backend_reg(fixture::cpu_device()), "ggml_backend_dev_get_extra_bufts"));
  ggml_backend_buffer_type_t repacking = *extra_types(fixture::cpu_device());
  REQUIRE(repacking != nullptr);

  watched w;
  graph g(w.runner);
  ggml_tensor* weight = g.resident("w", ggml_new_tensor_2d(g, GGML_TYPE_Q4_0, 64, 32), nullptr,
                                   GGML_BACKEND_BUFFER_USAGE_WEIGHTS, repacking);
  std::memset(weight->data, 0xff, ggml_nbytes(weight)); // NaN, however this CPU packs it
  ggml_tensor* product = ggml_mul_mat(g, weight, g.input("x", 64, std::vector<float>(64, 1)));
  ggml_backend_sched_set_tensor_backend(w.runner.handle.get(), product, w.runner.first.get());
  g.compute(product);
  CHECK(contains(only_finding(w.debug).advice, R"("w", which ggml cannot give back)"));

  w.debug.parameter("w", weight);
  CHECK(w.debug.snapshot().skipped_probes == 1);
}

TEST_CASE("a graph that runs on a device is read there") {
  recorded debug;
  const scheduler runner(fixture::vulkan_device());
  const auto watch = tv::attach(debug, runner.handle.get());
  graph g(runner);
  const float values[] = {1, 2, 3, not_a_number};
  ggml_tensor* weight = g.resident("w", ggml_new_tensor_2d(g, GGML_TYPE_F32, 2, 2), values,
                                   GGML_BACKEND_BUFFER_USAGE_WEIGHTS,
                                   ggml_backend_dev_buffer_type(fixture::vulkan_device()));
  ggml_tensor* on_host = ggml_set_name(ggml_neg(g, g.input("x", 2, {1, 2, 3, 4})), "on_host");
  ggml_backend_sched_set_tensor_backend(runner.handle.get(), on_host, runner.second.get());
  g.compute(ggml_set_name(ggml_mul(g, on_host, weight), "on_device"));

  CHECK(debug.get<recorder>().devices == names{"", "Vulkan0"});
  CHECK(debug.get<recorder>().op_at("on_device").inputs == names{"on_host", "w"});
  CHECK(only_finding(debug).site == "on_device");
  CHECK(only_finding(debug).index == tv::axes{0, 0, 1, 1});
  CHECK(contains(only_finding(debug).advice, R"(the weight "w", which has 1 non-finite value)"));
}

TEST_CASE("a stop cancels every split, until the pipeline resumes") {
  watched w({}, fixture::vulkan_device());
  graph g(w.runner);
  ggml_tensor* weight = g.weight("w", 1, {not_a_number});
  ggml_tensor* product = ggml_mul_mat(g, weight, g.input("x", 1, {3}));
  const float untouched = 7;
  ggml_tensor* result = g.resident("result", ggml_new_tensor_1d(g, GGML_TYPE_F32, 1), &untouched,
                                   GGML_BACKEND_BUFFER_USAGE_ANY);
  ggml_tensor* on_device = ggml_neg(g, product);
  ggml_backend_sched_set_tensor_backend(w.runner.handle.get(), on_device, w.runner.first.get());
  g.compute(ggml_cpy(g, on_device, result));
  REQUIRE(ggml_backend_sched_get_n_splits(w.runner.handle.get()) == 3);
  CHECK(w.debug.end_step().stop);
  CHECK(*static_cast<float*>(result->data) == untouched);

  *static_cast<float*>(weight->data) = 2;
  g.again();
  CHECK(*static_cast<float*>(result->data) == untouched);
  w.debug.resume();
  g.again();
  CHECK(*static_cast<float*>(result->data) == -6);
}

TEST_CASE("a scheduler keeps the user's callback, also once the watch is gone") {
  fixture::observer user{
      .wants = [](const ggml_tensor& node) { return node.op == GGML_OP_MUL_MAT; }};
  const scheduler runner;
  graph g(runner);
  {
    recorded debug;
    const auto watch = tv::attach(debug, runner.handle.get(), {}, {fixture::observer::call, &user});
    g.compute(perceptron(g));
    CHECK(user.seen == names{"dense", "dense"});

    user.sees = [](ggml_tensor&) { return false; };
    debug.get<recorder>().sites.clear();
    g.again();
    CHECK(debug.get<recorder>().sites == names{"SCALE", "dense"});
  }
  user.seen.clear();
  g.again();
  CHECK(user.seen == names{"dense"});
}
