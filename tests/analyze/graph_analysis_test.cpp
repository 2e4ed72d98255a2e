#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/analyze/graph_analysis.hpp>
#include <tensorvigil/tensorvigil.hpp>

#include "support/captured_log.hpp"

namespace tv = tensorvigil;
using fixture::contains;

namespace {

using debugger = tv::pipeline<tv::backend::raw, tv::graph_analysis>;
using indices = std::vector<std::size_t>;
using tensors = std::vector<tv::op_tensor>;
using storages = std::vector<std::uintptr_t>;

constexpr std::array bad{1.F, std::numeric_limits<float>::quiet_NaN()};

/// 400 bytes, unless it has another shape.
tv::op_tensor at(std::uintptr_t storage, const tv::axes& shape = {10, 10}) {
  return {{tv::dtype::f32, shape}, storage};
}

tv::op_tensor weight(std::uintptr_t storage) {
  return {.layout = at(0).layout, .storage = storage, .kind = tv::input_kind::weight};
}

tv::op_tensor written(std::uintptr_t storage) {
  return {.layout = at(0).layout, .storage = storage, .written = true};
}

tv::op_tensor transposed(std::uintptr_t storage) {
  return {.layout = at(0).layout, .storage = storage, .strides = {1, 10}};
}

/// It is named after its type, so that names repeat.
void run(tv::probe debug, std::string_view type, const tensors& inputs, const tensors& outputs,
         tv::op_details details = {}) {
  const std::vector<std::string_view> names(inputs.size(), "input");
  details.inputs = inputs;
  details.outputs = outputs;
  debug.op({.name = type, .type = type, .inputs = names, .details = &details});
}

void timed(tv::probe debug, std::string_view name, const std::vector<std::string_view>& inputs,
           std::uint64_t nanoseconds = 1) {
  debug.op({.name = name, .inputs = inputs, .nanoseconds = nanoseconds});
}

tv::graph_result result_of(const debugger& debug) {
  return debug.get<tv::graph_analysis>().result();
}

bool notes(const tv::graph_result& graph, std::string_view part) {
  return std::ranges::any_of(graph.notes, [&](const auto& note) { return contains(note, part); });
}

std::optional<double> flops(std::string_view type, const std::vector<tv::axes>& inputs,
                            const tv::axes& output) {
  const debugger debug;
  tensors given;
  for (const tv::axes& shape : inputs) {
    given.insert(given.end(), at(given.size() + 2, shape));
  }
  run(debug, type, given, {at(1, output)});
  return result_of(debug).ops.at(0).flops;
}

} // namespace

TEST_CASE("the critical path is the slowest of all paths") {
  std::mt19937 random(5); // NOLINT(cert-msc32-c,cert-msc51-cpp)
  const std::vector<std::string_view> names{"a", "b", "c", "d", "e", "f", "g", "h", "i", "j"};
  for (int round = 0; round < 20; ++round) {
    const debugger debug;
    std::vector<std::uint64_t> times;
    bool linked[10][10] = {};
    for (std::size_t op = 0; op < names.size(); ++op) {
      std::vector<std::string_view> inputs;
      for (std::size_t input = 0; input < op; ++input) {
        linked[input][op] = random() % 3 == 0;
        inputs.insert(inputs.end(), linked[input][op] ? 1 : 0, names[input]);
      }
      timed(debug, names[op], inputs, times.emplace_back(random() % 1000));
    }
    // Every subset of the ops, if it is a path.
    const auto time_of = [&](const indices& path) {
      std::uint64_t total = 0;
      for (std::size_t i = 0; i < path.size(); ++i) {
        if (i != 0 && !linked[path[i - 1]][path[i]]) {
          return std::uint64_t{0};
        }
        total += times[path[i]];
      }
      return total;
    };
    std::uint64_t slowest = 0;
    for (unsigned subset = 0; subset < 1024; ++subset) {
      indices path;
      for (std::size_t op = 0; op < names.size(); ++op) {
        path.insert(path.end(), subset >> op & 1U, op);
      }
      slowest = std::max(slowest, time_of(path));
    }
    const auto found = result_of(debug).critical_path.value();
    CHECK(found.nanoseconds == slowest);
    CHECK(time_of(found.ops) == slowest);
  }
}

TEST_CASE("an input is the latest op of its name, or the last to write or view its storage") {
  const debugger debug;
  timed(debug, "h", {"x"});
  timed(debug, "h", {"h", "h"});
  timed(debug, "y", {"h", "later"});
  CHECK(result_of(debug).ops.at(1).inputs == indices{0});
  CHECK(result_of(debug).ops.at(2).inputs == indices{1});
  CHECK(result_of(debug).depth == 3U);
  CHECK(!result_of(debug).flops);
  CHECK(!result_of(debug).memory);
  CHECK(notes(result_of(debug), "without shapes"));
  debug.end_step();

  run(debug, "exp", {at(1)}, {at(2)});
  run(debug, "t", {at(2)}, {transposed(2)});
  run(debug, "mm", {at(2), transposed(2)}, {at(3)});
  run(debug, "relu_", {written(2)}, {at(2)});
  run(debug, "sin", {transposed(2)}, {at(4)});
  debug.end_step();
  const tv::graph_result graph = result_of(debug);
  CHECK(graph.step == 1);
  CHECK(graph.ops.at(2).inputs == indices{0, 1});
  CHECK(graph.ops.at(4).inputs == indices{3});
  CHECK(!graph.critical_path);
  CHECK(notes(graph, "No op was timed"));
}

TEST_CASE("FLOPs follow from shapes, in each engine's spelling") {
  CHECK(flops("matmul", {{5, 2, 3}, {3, 7}}, {5, 2, 7}) == 2. * 5 * 2 * 3 * 7);
  CHECK(flops("addmm", {{7}, {2, 3}, {3, 7}}, {2, 7}) == 2. * 2 * 3 * 7);
  CHECK(flops("Gemm", {{3, 2}, {3, 7}}, {2, 7}) == 2. * 2 * 3 * 7);
  CHECK(flops("MUL_MAT", {{1, 1, 7, 3}, {1, 1, 2, 3}}, {1, 1, 2, 7}) == 2. * 2 * 3 * 7);
  CHECK(flops("Conv", {{1, 8, 9, 9}, {12, 2, 3, 3}}, {1, 12, 7, 7}) == 2. * 12 * 49 * 2 * 9);
  CHECK(flops("CONV_2D", {{12, 8, 3, 3}, {1, 8, 9, 9}}, {1, 12, 7, 7}) == 2. * 12 * 49 * 8 * 9);
  CHECK(flops("FLASH_ATTN_EXT", {{1, 4, 5, 8}, {1, 2, 7, 8}, {1, 2, 7, 6}}, {1, 5, 4, 6}) ==
        2. * 4 * 5 * 7 * (8 + 6));
  CHECK(flops("Add", {{7}, {2, 7}}, {2, 7}) == 14.);
  CHECK(flops("sum", {{2, 7}}, {}) == 14.);
  CHECK(flops("NORM", {{2, 7}}, {2, 7}) == 5. * 14);
  CHECK(flops("RMS_NORM", {{2, 7}}, {2, 7}) == 4. * 14);
  CHECK(flops("cat", {{7}, {7}}, {14}) == 0.);

  CHECK(!flops("norm", {{2, 7}}, {}));
  CHECK(!flops("my_matmul", {{2, 3}, {3, 7}}, {2, 7}));
  CHECK(!flops("conv2d", {{1, 8, 9, 9}}, {1, 12, 7, 7}));
  CHECK(!flops("mm", {{2, -3}, {3, 7}}, {2, 7}));
}

TEST_CASE("a traced convolution's backward node costs the forward op for each gradient") {
  const debugger debug;
  const tv::op_tensor image = at(1, {1, 8, 9, 9});
  const tv::op_tensor kernel = at(2, {12, 8, 3, 3});
  const tv::op_tensor maps = at(3, {1, 12, 7, 7});
  run(debug, "_convolution", {image, kernel}, {maps}, {.first_node = 5, .node_count = 1});
  run(debug, "ConvolutionBackward1", {maps},
      {{image.layout}, {.layout = kernel.layout, .position = 1}},
      {.backward = true, .first_node = 5, .node_count = 1});
  CHECK(result_of(debug).ops.at(1).flops == 2 * (2. * 12 * 49 * 8 * 9));
}

TEST_CASE("totals leave out what is unknown, and say so") {
  const debugger debug;
  run(debug, "mm", {at(1), weight(2)}, {at(3)});
  run(debug, "exp", {at(3)}, {at(4)});
  run(debug, "fft", {at(4)}, {at(5)});
  run(debug, "exp", {{.has_layout = false}}, {at(6)});
  const tv::op_details lopsided{};
  const std::string_view input = "x";
  debug.op({.name = "odd", .inputs = {&input, 1}, .details = &lopsided});
  const tv::graph_result graph = result_of(debug);
  CHECK(graph.flops.value().total == 2100);
  CHECK(graph.flops.value().in_products == 2000);
  CHECK(graph.flops.value().per_byte == 2100. / (5 * 400));
  CHECK(graph.flops.value().unknown_ops == 3);
  CHECK(notes(graph, R"("fft", "exp")"));
  CHECK(notes(graph, "lack one tensor for each input: 1."));
  CHECK(contains(graph.to_analysis().headline, "at least 2.1 kFLOPs"));
}

TEST_CASE("memory peaks where most storages live") {
  const storages freed{4};
  for (const bool tells : {false, true}) {
    const debugger debug;
    run(debug, "mm", {at(1), weight(2)}, {at(3)});
    run(debug, "relu_", {written(3)}, {at(3)});
    run(debug, "view", {at(3)}, {at(3, {100})});
    run(debug, "repeat", {at(3, {100})}, {at(4, {1000})});
    run(debug, "exp", {at(4, {1000})}, {at(5, {1000})});
    // It takes the address that has come free.
    run(debug, "sum", {at(5, {1000})}, {at(4, {})},
        tells ? tv::op_details{.freed = freed} : tv::op_details{});
    const auto memory = result_of(debug).memory.value();
    CHECK(memory.peak_bytes == (tells ? 8400 : 8000));
    CHECK(memory.peak_at == 4);
    CHECK(memory.weight_bytes == 400);
    CHECK(memory.other_bytes == 400);
    CHECK(notes(result_of(debug), "until it is last read") != tells);
  }
}

TEST_CASE("an op is unused if it leads to no output and has no effect") {
  const auto unused = [](std::string_view outputs) {
    const debugger debug{tv::graph_analysis{.outputs = outputs}};
    run(debug, "relu", {at(1)}, {at(2)});
    run(debug, "exp", {at(2)}, {at(3)});
    run(debug, "t", {at(3)}, {transposed(3)});
    run(debug, "sin", {transposed(3)}, {at(4)});
    run(debug, "dropout", {at(2)}, {at(5)});
    run(debug, "add_", {written(9), at(2)}, {at(9)});
    run(debug, "custom", {at(2)}, {at(6)});
    run(debug, "item", {at(2)}, {});
    run(debug, "softmax", {at(2)}, {at(7)});
    return result_of(debug);
  };
  CHECK(unused("softmax").unused == indices{1, 3});
  CHECK(unused("softmax").to_analysis().findings.at(0).kind == "unused_op");
  CHECK(unused("softmax|sin").unused.empty());
  CHECK(unused("").unused.empty());
  CHECK(notes(unused(""), "name the step's outputs"));
  CHECK(unused("sofmax").unused.empty());
  CHECK(notes(unused("sofmax"), R"(fits the outputs "sofmax")"));
}

TEST_CASE("a result that is freed unread is unused, unless it may have been saved or taken") {
  const debugger debug;
  const storages discarded{3};
  const storages saved{4};
  const storages taken{2, 5, 6, 7};
  run(debug, "relu", {at(1)}, {at(2)});
  run(debug, "exp", {at(2)}, {at(3)});
  run(debug, "sign", {at(2)}, {at(4)}, {.freed = discarded});
  run(debug, "CustomBackward", {at(2)}, {at(5)}, {.backward = true});
  run(debug, "sin", {at(2)}, {at(6)}, {.freed = saved});
  run(debug, "cos", {at(2)}, {at(7)});
  run(debug, "tanh", {at(1)}, {at(8)}, {.freed = taken});
  CHECK(result_of(debug).unused == indices{1});
}

TEST_CASE("a duplicate does the same to the same values") {
  const debugger debug;
  const std::vector<tv::op_attribute> axis{{"dim", "1"}};
  std::uintptr_t next = 10;
  const auto twice = [&](std::string_view type, const tensors& inputs) {
    run(debug, type, inputs, {at(next++)});
    run(debug, type, inputs, {at(next++)});
  };
  run(debug, "relu", {at(1)}, {at(2)});
  twice("exp", {at(2)});
  run(debug, "sin", {at(10)}, {at(3)});
  run(debug, "sin", {at(11)}, {at(4)});
  twice("mm", {weight(5), weight(5)});

  run(debug, "exp", {transposed(2)}, {at(next++)});
  run(debug, "exp", {at(2)}, {at(next++)}, {.attributes = axis});
  twice("dropout", {at(2)});
  twice("custom", {at(2)});
  twice("clone", {at(2)});
  twice("cos", {at(1)});
  twice("tanh", {at(2)});
  run(debug, "add_", {written(next - 1)}, {});
  run(debug, "add_", {written(2)}, {});
  run(debug, "exp", {at(2)}, {at(next++)});

  const tv::graph_result graph = result_of(debug);
  CHECK(graph.duplicates == std::vector<tv::graph_result::duplicate>{{2, 1}, {4, 3}, {6, 5}});
  const std::vector<tv::finding> found = graph.to_analysis().findings;
  REQUIRE(found.size() == 1);
  CHECK(found[0].site == "mm");
  CHECK(found[0].measured("flops") == 2200.);
}

TEST_CASE("each setting has its effect, from a configuration too") {
  const auto with = [](const tv::debug_config& config) {
    const debugger debug{config};
    const tensors input{weight(1)};
    for (const std::uintptr_t size : {2U, 3U, 4U}) {
      const tensors output{at(size, {size})};
      const std::string_view name = "w";
      const tv::op_details details{input, output};
      debug.op({"exp", "exp", {&name, 1}, size * 1000, {}, &details});
    }
    return result_of(debug);
  };
  const tv::graph_analysis_config low{.bottleneck_threshold_us = 2, .large_memory_threshold = 12};
  const auto without = [&](bool tv::graph_analysis_config::* flag) {
    tv::debug_config config{.graph_analysis_config = low};
    config.graph_analysis_config.*flag = false;
    const tv::graph_result graph = with(config);
    CHECK(notes(graph, " is off."));
    return graph;
  };
  const tv::graph_result all = with({.graph_analysis_config = low});
  CHECK(all.slow == indices{2, 1});
  CHECK(all.large == indices{2});
  CHECK((all.memory && all.flops && all.critical_path && !all.duplicates.empty()));
  CHECK(with({}).slow.empty());
  CHECK(!without(&tv::graph_analysis_config::enable_memory_analysis).memory);
  CHECK(!without(&tv::graph_analysis_config::enable_flop_analysis).flops);
  CHECK(!without(&tv::graph_analysis_config::enable_dataflow_analysis).critical_path);
  CHECK(without(&tv::graph_analysis_config::enable_bottleneck_detection).slow.empty());
  CHECK(without(&tv::graph_analysis_config::enable_optimization_analysis).duplicates.empty());
  CHECK(with({.enable_computation_graph_analysis = false}).ops.empty());
  CHECK(notes(with({.enable_computation_graph_analysis = false}), "graph_analysis is off."));
}

TEST_CASE("the first step with a fault is kept, with the op's ancestors") {
  constexpr std::string_view awkward = R"(say "&lt;\N")";
  const debugger debug;
  for (int step = 0; step < 4; ++step) {
    timed(debug, "a", {"x"});
    timed(debug, "aside", {"a"}, 100);
    timed(debug, "b", {"a"});
    timed(debug, "c", {"x"});
    timed(debug, awkward, {"c", "b"});
    debug.activation(awkward, tv::view(bad.data(), {step % 2 + 1}));
    timed(debug, "after", {awkward});
    debug.end_step();
  }
  const tv::graph_result graph = result_of(debug);
  CHECK(graph.step == 1);
  CHECK(graph.ops.size() == 6);
  CHECK(graph.fault.value().op == 4);
  CHECK(graph.fault.value().ancestors == indices{3, 2, 0});
  CHECK(graph.fault.value().path == indices{0, 2, 4});
  const tv::analysis table = graph.to_analysis();
  CHECK(std::get<std::string>(table.rows.at(1).at(0)) == "fault_path");
  CHECK(std::get<std::string>(table.rows.at(1).at(1)) == "b");

  const std::string dot = graph.to_dot();
  CHECK(contains(dot, R"(label="say \"&amp;lt;\\N\"\n1 ns")"));
  CHECK(contains(dot, "n3 -> n4 [color="));
  CHECK(contains(dot, "n0 -> n1 [penwidth=3]\n"));
  CHECK(contains(dot, "n4 -> n5\n"));
  CHECK(contains(graph.to_dot(2), "n3 -> n4"));
  CHECK(!contains(graph.to_dot(2), "n0"));
}

TEST_CASE("a fault is placed if its probe precedes its op, or its verdict follows the step") {
  const debugger early;
  early.activation("y", bad);
  CHECK(notes(result_of(early), R"("y" in step 0 is at no op)"));
  timed(early, "y", {});
  CHECK(result_of(early).fault);

  const debugger scaled;
  scaled.loss_scale(1024);
  timed(scaled, "dy", {});
  scaled.gradient("dy", bad);
  scaled.end_step();
  CHECK(result_of(scaled).fault);
}

TEST_CASE("requests have graphs of their own") {
  const debugger debug;
  {
    const auto first = debug.scope(1);
    const auto second = debug.scope(2);
    timed(first, "a", {});
    timed(second, "b", {"a"});
    second.activation("b", bad);
    timed(first, "c", {"a"});
  }
  const tv::graph_result graph = result_of(debug);
  CHECK(graph.scope == "2");
  REQUIRE(graph.ops.size() == 1);
  CHECK(graph.ops[0].inputs.empty());
}

TEST_CASE("the graph is bounded, and only of steps that are sampled") {
  const debugger debug{tv::graph_analysis{.max_ops = 3}};
  CHECK(result_of(debug).to_analysis().headline == "No op was seen.");
  for (int op = 0; op < 10; ++op) {
    timed(debug, "h", {"h"});
  }
  CHECK(result_of(debug).ops.size() == 3);
  CHECK(notes(result_of(debug), "first 3 ops of 10"));
  debug.activation("h", bad);
  CHECK(!result_of(debug).fault);
  CHECK(notes(result_of(debug), "is at no op that was recorded"));

  const debugger never{tv::limits{.sampling_rate = 0}};
  timed(never, "h", {});
  CHECK(result_of(never).ops.empty());
}
