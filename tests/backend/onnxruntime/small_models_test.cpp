#include <filesystem>
#include <string>
#include <thread>
#include <type_traits>
#include <vector>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "harness.hpp"
#include "model_writer.hpp"
#include "support/only_finding.hpp"
#include "support/scratch_directory.hpp"

namespace {

using namespace onnx_writer;
using Catch::Matchers::ContainsSubstring;
using fixture::only_finding;
using ort_test::attach;
using ort_test::env;
using ort_test::feed;
using ort_test::floats_of;
using ort_test::guarded;
using ort_test::inf;
using ort_test::one_thread;
using ort_test::site_names;
using ort_test::write_file;
using names = std::vector<std::string>;
constexpr float not_a_number = ort_test::nan;

/// y = relu(x w1 + b) w2, given w1.
std::string perceptron(const std::string& w1 = weight("w1", {2, 2}, {1, 2, 3, 4})) {
  return model(input("x", {-1, 2}) + w1 + weight("b", {2}, {1, -100}) +
               weight("w2", {2, 1}, {2, 1}) + node("fc1", "MatMul", {"x", "w1"}, {"h"}) +
               node("bias", "Add", {"h", "b"}, {"z"}) + node("act", "Relu", {"z"}, {"a"}) +
               node("fc2", "MatMul", {"a", "w2"}, {"y"}) + output("y"));
}

feed row(float first, float second) {
  return feed{}.with("x", {1, 2}, {first, second});
}

/// y = softmax(masked) w, where `masking` makes "masked" of "scores".
std::string attention(const std::string& masking) {
  return model(input("x") + weight("w", {2, 2}, {1, 0, 0, 1}) +
               node("scores", "MatMul", {"x", "w"}, {"scores"}) + masking +
               node("softmax", "Softmax", {"masked"}, {"p"}) +
               node("mix", "MatMul", {"p", "w"}, {"y"}) + output("y"));
}

feed square() {
  return feed{}.with("x", {2, 2}, {1, 2, 3, 4});
}

std::string fill(float value) {
  return tensor_attribute("value", tensor("", f32, {1}, raw({value})));
}

} // namespace

TEST_CASE("the options choose the nodes, and inputs and outputs are always watched") {
  const auto watched = [](std::string_view nodes) {
    guarded guard;
    auto watch = attach(guard.debug, perceptron(), {.nodes = nodes});
    const tv::onnxruntime_outputs outputs = row(1, 1).run(watch);
    REQUIRE(outputs.size() == 1);
    CHECK(floats_of(outputs[0]) == std::vector<float>{10});
    CHECK(guard.log.messages.empty());
    return site_names(guard.debug);
  };
  CHECK(watched("") == names{"x", "act", "fc2"});
  CHECK(watched("*") == names{"x", "fc1", "bias", "act", "fc2"});
  CHECK(watched("fc?") == names{"x", "fc1", "fc2"});
  CHECK(watched("Add|Relu") == names{"x", "bias", "act", "fc2"});
  CHECK_THROWS_WITH(watched("conv*"), R"(no node's name or op type fits "conv*".)");
}

TEST_CASE("the residual stream is a layer output") {
  guarded guard;
  auto watch = attach(guard.debug, model(input("x") + node("f", "Tanh", {"x"}, {"f"}) +
                                         node("sum1", "Add", {"x", "f"}, {"r"}) +
                                         node("g", "Tanh", {"r"}, {"g"}) +
                                         node("sum2", "Add", {"r", "g"}, {"y"}) + output("y")));
  row(1, 2).run(watch);
  CHECK(site_names(guard.debug) == names{"x", "sum1", "sum2"});
}

TEST_CASE("ops have their types and edges, which pass over what is not watched") {
  using ops = std::map<std::string, std::string>;
  const auto ops_of = [](std::string_view nodes) {
    guarded guard;
    auto watch = attach(guard.debug, perceptron(), {.nodes = nodes});
    row(1, 1).run(watch);
    CHECK(guard.debug.get<ort_test::op_recorder>().timed == 0);
    return guard.debug.get<ort_test::op_recorder>().ops;
  };
  CHECK(ops_of("") == ops{{"act", "Relu(x)"}, {"fc2", "MatMul(act)"}});
  CHECK(ops_of("*") == ops{{"fc1", "MatMul(x)"},
                           {"bias", "Add(fc1)"},
                           {"act", "Relu(bias)"},
                           {"fc2", "MatMul(act)"}});
}

TEST_CASE("unnamed nodes, clashing names and second outputs are told apart") {
  guarded guard;
  auto watch =
      attach(guard.debug,
             model(input("x") + node("", "Neg", {"x"}, {"a"}) + node("x", "Abs", {"a"}, {"b"}) +
                   node("a", "Split", {"b"}, {"c", "d"}, int_attribute("axis", 1)) +
                   node("", "Sub", {"c", "d"}, {"y"}) + output("y")),
             {.nodes = "*"});
  row(1, 2).run(watch);
  CHECK(site_names(guard.debug) == names{"x", "a", "x#2", "a#2", "a#2:1", "y"});
  CHECK(guard.debug.get<ort_test::op_recorder>().ops.at("y") == "Sub(a#2, a#2:1)");
}

TEST_CASE("the origin is found though the file lists its nodes backwards") {
  guarded guard;
  auto watch = attach(guard.debug,
                      model(input("x") + node("last", "Abs", {"b"}, {"y"}) +
                            node("root", "Sqrt", {"a"}, {"b"}) +
                            node("first", "Neg", {"x"}, {"a"}) + output("y")),
                      {.nodes = "*"});
  row(-1, 4).run(watch);
  const tv::finding found = only_finding(guard.debug);
  CHECK(found.site == "root");
  CHECK(found.index == tv::axes{0, 1});
  CHECK_THAT(found.advice, ContainsSubstring("The op Sqrt made it from finite inputs"));
  CHECK(found.echo_sites == names{"last"});
}

TEST_CASE("a bad input is the origin, and the stop reaches the caller") {
  guarded guard;
  auto watch = attach(guard.debug, perceptron());
  CHECK_FALSE(row(1, 1).run(watch).verdict.stop);
  const tv::verdict outcome = row(1, GENERATE(not_a_number, inf, -inf)).run(watch).verdict;
  CHECK(outcome.stop);
  CHECK(outcome.alarm);
  const tv::finding found = only_finding(guard.debug);
  CHECK(found.site == "x");
  CHECK(found.step == 1);
  CHECK(found.index == tv::axes{0, 1});

  CHECK(row(1, 1).run(watch).verdict.stop);
  guard.debug.resume();
  CHECK_FALSE(row(1, 1).run(watch).verdict.stop);
}

TEST_CASE("an overflow is traced to its layer, and on every node to its op") {
  const std::string huge = perceptron(weight("w1", {2, 2}, {3e38F, 0, 3e38F, 0}));
  guarded layers;
  auto by_layer = attach(layers.debug, huge);
  row(1, 1).run(by_layer);
  CHECK(only_finding(layers.debug).site == "act");
  CHECK_THAT(only_finding(layers.debug).advice, ContainsSubstring(R"(after "x". Attach with)"));

  guarded nodes;
  auto by_node = attach(nodes.debug, huge, {.nodes = "*"});
  row(1, 1).run(by_node);
  CHECK(only_finding(nodes.debug).site == "fc1");
}

TEST_CASE("a bad weight is named however it is stored") {
  const fixture::scratch_directory folder;
  const std::vector<float> values = {1, 2, GENERATE(not_a_number, inf, -inf), 4, 0, 0};
  const auto stored = [](const std::string& fields) { return tensor("w1", f32, {2, 3}, fields); };
  write_file(folder / "weights.bin", std::string(64, '\0') + bytes_of(values));
  const std::string forms[] = {
      initializer(stored(raw(values))), initializer(stored(nested(4, bytes_of(values)))),
      initializer(stored(external("weights.bin", 64, 24))),
      initializer(stored(raw(values))) + input("w1"),
      // What a tool has left behind does not count. Field 14 is data_location.
      initializer(stored(raw({0}) + external("weights.bin", 64, 24))),
      initializer(stored(external("weights.bin", 0, 24) + number(14, 0) + raw(values))),
      initializer(stored(nested(4, bytes_of<float>({0})) + raw(values))),
      node("constant", "Constant", {}, {"w1"}, tensor_attribute("value", stored(raw(values))))};
  for (const std::string& w1 : forms) {
    write_file(folder / "model.onnx",
               model(input("x") + w1 + node("fc", "MatMul", {"x", "w1"}, {"h"}) +
                     node("hides", "Sigmoid", {"h"}, {"y"}) + output("y")));
    guarded guard;
    auto watch = tv::attach(guard.debug, env(), folder / "model.onnx", one_thread());
    row(1, 1).run(watch);
    const tv::finding found = only_finding(guard.debug);
    CHECK(found.site == "fc");
    CHECK_THAT(found.advice, ContainsSubstring(R"(The op MatMul read the weight "w1", which has 1 )"
                                               "non-finite value, first at index [0, 2]"));
  }
}

TEST_CASE("a bad f16 weight is named when it is stored as integers") {
  guarded guard;
  const std::string one_and_nan = nested(5, varint(0x3c00) + varint(0x7e00));
  auto watch =
      attach(guard.debug, model(input("x") + initializer(tensor("w", f16, {2}, one_and_nan)) +
                                node("widen", "Cast", {"w"}, {"v"}, int_attribute("to", f32)) +
                                node("scale", "Mul", {"x", "v"}, {"y"}) + output("y")));
  row(1, 1).run(watch);
  CHECK_THAT(
      only_finding(guard.debug).advice,
      ContainsSubstring(R"(the weight "w", which has 1 non-finite value, first at index [1])"));
}

TEST_CASE("masks of -Inf raise nothing, wherever they come from") {
  const std::string add = node("hide", "Add", {"scores", "mask"}, {"masked"});
  const std::string extents =
      initializer(tensor("extents", i64, {2}, nested(7, varint(2) + varint(2))));
  const std::string upper = node("upper", "Trilu", {"full", "one"}, {"mask"}) +
                            initializer(tensor("one", i64, {}, nested(7, varint(1))));
  const std::string keep = initializer(
      tensor("keep", boolean, {2, 2}, nested(5, varint(1) + varint(0) + varint(1) + varint(1))));
  const std::string branch =
      weight("inner", {2}, {0, -inf}) + node("", "Identity", {"inner"}, {"out"}) + output("out");
  const float lowest = std::numeric_limits<float>::lowest();
  const std::string maskings[] = {
      weight("mask", {2, 2}, {0, -inf, 0, 0}) + add,
      weight("mask", {2, 2}, {0.5, -inf, -1, 0.5}) + add,
      extents + node("full", "ConstantOfShape", {"extents"}, {"full"}, fill(-inf)) + upper + add,
      keep + node("", "Constant", {}, {"low"}, fill(-inf)) +
          node("hide", "Where", {"keep", "scores", "low"}, {"masked"}),
      weight("half", {2}, {0, lowest}) + node("both", "Add", {"half", "half"}, {"mask"}) + add,
      initializer(tensor("yes", boolean, {}, nested(5, varint(1)))) +
          node("choose", "If", {"yes"}, {"mask"},
               graph_attribute("then_branch", branch) + graph_attribute("else_branch", branch)) +
          add};
  const std::string_view nodes = GENERATE("", "*", "hide");
  for (const std::string& masking : maskings) {
    guarded guard;
    auto watch = attach(guard.debug, attention(masking), {.nodes = nodes});
    CHECK(floats_of(square().run(watch)[0])[1] == 0);
    CHECK(guard.debug.snapshot().findings.empty());
  }
}

TEST_CASE("a mask may be an input, but a row that it hides entirely is a fault") {
  const std::string_view nodes = GENERATE("", "*");
  guarded guard;
  auto watch = attach(
      guard.debug, attention(input("mask") + node("hide", "Add", {"scores", "mask"}, {"masked"})),
      {.nodes = nodes});
  CHECK_FALSE(square().with("mask", {2, 2}, {0, -inf, 0, 0}).run(watch).verdict.stop);
  CHECK(square().with("mask", {2, 2}, {0, 0, -inf, -inf}).run(watch).verdict.stop);
  const tv::finding found = only_finding(guard.debug);
  CHECK(found.site == "softmax");
  CHECK(found.index == tv::axes{1, 0});
}

TEST_CASE("masked logits may be an output, but the mask excuses no overflow") {
  guarded guard;
  auto watch =
      attach(guard.debug, model(input("x") + weight("mask", {2}, {0, -inf}) +
                                node("logits", "Exp", {"x"}, {"logits"}) +
                                node("hide", "Add", {"logits", "mask"}, {"y"}) + output("y")));
  CHECK_FALSE(row(1, 1).run(watch).verdict.stop);
  CHECK(row(100, 1).run(watch).verdict.stop);
  CHECK(only_finding(guard.debug).measured("positive_infinity_count") == 1);
}

TEST_CASE("subgraphs and sequences are named as not watched") {
  const std::string branch = node("inner", "Log", {"a"}, {"out"}) + output("out");
  guarded guard;
  auto watch = attach(
      guard.debug,
      model(input("x") + initializer(tensor("yes", boolean, {}, nested(5, varint(1)))) +
            node("choose", "If", {"yes"}, {"b"},
                 graph_attribute("then_branch", branch) + graph_attribute("else_branch", branch)) +
            node("root", "Sqrt", {"x"}, {"a"}) + node("list", "SequenceConstruct", {"b"}, {"c"}) +
            node("join", "ConcatFromSequence", {"c"}, {"y"}, int_attribute("axis", 0)) +
            output("y")),
      {.nodes = "*"});
  row(1, -1).run(watch);
  CHECK(only_finding(guard.debug).site == "root"); // which only the subgraphs read
  names skipped;
  for (const tv::site_record& site : guard.debug.snapshot().sites) {
    if (site.skipped != 0) {
      skipped.push_back(site.name);
    }
  }
  CHECK(skipped == names{"list", "choose/then_branch (subgraph)", "choose/else_branch (subgraph)"});
}

TEST_CASE("Run gives only what was asked for, and fills preallocated outputs") {
  guarded guard;
  auto watch = attach(
      guard.debug,
      model(input("x") + node("neg", "Neg", {"x"}, {"y"}) + node("log", "Log", {"y"}, {"hidden"}) +
            node("abs", "Abs", {"hidden"}, {"other"}) + output("y") + output("other")),
      {.nodes = "*"});
  feed call = row(1, 2);
  Ort::Value result = ort_test::value_of<float>({1, 2}, {0, 0});
  const auto* memory = result.GetTensorData<float>();
  CHECK(watch
            .Run(Ort::RunOptions{}, call.names.data(), call.values.data(), 1, &call.output, &result,
                 1)
            .stop);
  CHECK(result.GetTensorData<float>() == memory);
  CHECK(floats_of(result) == std::vector<float>{-1, -2});
  CHECK(only_finding(guard.debug).site == "log");

  const std::vector<Ort::Value> plain = call.run(watch);
  CHECK(plain.size() == 1);
  CHECK(watch.bare().GetOutputCount() == 2);
  call.output = "hidden";
  CHECK_THROWS_WITH(call.run(watch), ContainsSubstring("Invalid output name"));
  CHECK_THROWS_AS(feed{}.with<std::int64_t>("x", {1}, {1}).run(watch), Ort::Exception);
}

TEST_CASE("a run ends a step unless the options say otherwise") {
  const bool ends_step = GENERATE(true, false);
  guarded guard;
  auto watch = attach(guard.debug, perceptron(), {.ends_step = ends_step});
  row(1, 1).run(watch);
  CHECK(row(1, inf).run(watch).verdict.stop);
  CHECK(guard.debug.snapshot().run.step == (ends_step ? 2 : 0));
}

TEST_CASE("two models share a pipeline, and a prefix keeps their sites apart") {
  guarded guard;
  auto first = attach(guard.debug, perceptron(), {.prefix = "first/", .ends_step = false});
  auto second = attach(guard.debug, perceptron(), {.nodes = "fc1", .prefix = "second/"});
  row(1, 1).run(first);
  row(1, 1).run(second);
  CHECK(site_names(guard.debug) ==
        names{"first/x", "first/act", "first/fc2", "second/x", "second/fc1", "second/fc2"});
}

TEST_CASE("of eight concurrent requests, only the poisoned one stops") {
  guarded guard;
  auto watch = attach(guard.debug, perceptron(), {.nodes = "*"});
  std::vector<int> stops(8);
  {
    std::vector<std::jthread> threads;
    threads.reserve(stops.size());
    for (std::size_t id = 0; id < stops.size(); ++id) {
      threads.emplace_back([&, id] {
        const auto request = guard.debug.scope(id);
        for (int step = 0; step < 50; ++step) {
          const float value = id == 5 && step == 40 ? not_a_number : 1;
          stops[id] += row(1, value).run(watch, request).verdict.stop ? 1 : 0;
        }
      });
    }
  }
  CHECK(stops == std::vector<int>{0, 0, 0, 0, 0, 10, 0, 0});
  CHECK(only_finding(guard.debug).scope == "5");
  CHECK_FALSE(guard.debug.status().stop);
}

TEST_CASE("threads that share the pipeline's steps never blame an echo") {
  guarded guard;
  auto watch = attach(guard.debug, perceptron(), {.nodes = "*"});
  {
    std::vector<std::jthread> threads;
    for (const float value : {1.0F, 2.0F, 3.0F, not_a_number}) {
      threads.emplace_back([&, value] {
        for (int step = 0; step < 200; ++step) {
          row(1, value).run(watch);
        }
      });
    }
  }
  const tv::run_snapshot seen = guard.debug.snapshot();
  CHECK(seen.run.step == 800);
  REQUIRE_FALSE(seen.findings.empty());
  for (const tv::finding& found : seen.findings) {
    CHECK(found.site == "x");
  }
}

TEST_CASE("external data loads from beside the file, or from the folder in the options") {
  const fixture::scratch_directory folder;
  const std::string bytes =
      perceptron(initializer(tensor("w1", f32, {2, 2}, external("w", 0, 16))));
  write_file(folder / "w", bytes_of<float>({1, 2, 3, 4}));
  write_file(folder / "model.onnx", bytes);
  guarded guard;
  auto from_file = tv::attach(guard.debug, env(), folder / "model.onnx", one_thread());
  CHECK(floats_of(row(1, 1).run(from_file)[0]) == std::vector<float>{10});
  CHECK(fixture::contents_of(folder / "model.onnx") == bytes);

  Ort::SessionOptions options = one_thread();
  options.AddConfigEntry("session.model_external_initializers_file_folder_path",
                         (folder / "").c_str());
  auto from_memory = tv::attach(guard.debug, env(), bytes.data(), bytes.size(), options);
  CHECK(floats_of(row(1, 1).run(from_memory)[0]) == std::vector<float>{10});
}

TEST_CASE("a model and its data may be links, as in a Hugging Face cache") {
  const fixture::scratch_directory folder;
  std::filesystem::create_directory(folder / "blobs");
  std::filesystem::create_directory(folder / "snapshot");
  write_file(folder / "blobs/1",
             perceptron(initializer(tensor("w1", f32, {2, 2}, external("w", 0, 16)))));
  write_file(folder / "blobs/2", bytes_of<float>({1, 2, 3, 4}));
  std::filesystem::create_symlink("../blobs/1", folder / "snapshot/model.onnx");
  std::filesystem::create_symlink("../blobs/2", folder / "snapshot/w");
  Ort::Session plain(env(), (folder / "snapshot/model.onnx").c_str(), one_thread());
  guarded guard;
  auto watch = tv::attach(guard.debug, env(), folder / "snapshot/model.onnx", one_thread());
  CHECK(floats_of(row(1, 1).run(watch)[0]) == floats_of(row(1, 1).run(plain)[0]));
}

TEST_CASE("the optimised model that the options ask for is the bare one") {
  const fixture::scratch_directory folder;
  const std::string bytes = perceptron();
  Ort::SessionOptions options = one_thread();
  options.SetOptimizedModelFilePath((folder / "saved.onnx").c_str());
  guarded guard;
  const auto watch =
      tv::attach(guard.debug, env(), bytes.data(), bytes.size(), options, {.nodes = "*"});
  CHECK(Ort::Session(env(), (folder / "saved.onnx").c_str(), one_thread()).GetOutputCount() == 1);
}

TEST_CASE("a model opens though the options ask for a context model") {
  const fixture::scratch_directory folder;
  write_file(folder / "model.onnx", perceptron());
  Ort::SessionOptions options = one_thread();
  options.AddConfigEntry("ep.context_enable", "1");
  guarded guard;
  auto watch = tv::attach(guard.debug, env(), folder / "model.onnx", options);
  CHECK(floats_of(row(1, 1).run(watch)[0]) == std::vector<float>{10});
}

TEST_CASE("linked data is found for a function's constant and for a sparse weight") {
  const fixture::scratch_directory folder;
  const auto stored = tensor("w", f32, {2}, external("data", 0, 8));
  const std::string domain = nested(1, "own") + number(2, 1);
  const std::string constant =
      nested(2, "w") + nested(4, "Constant") + tensor_attribute("value", stored);
  const std::string function = nested(1, "Weight") + nested(5, "w") + nested(7, constant) +
                               nested(9, number(2, 17)) + nested(10, "own");
  const std::string indices = tensor("", i64, {2}, nested(9, bytes_of<std::int64_t>({0, 1})));
  const std::string rest = input("x") + node("sum", "Add", {"x", "w"}, {"y"}) + output("y");
  const std::string models[] = {
      model(node("call", "Weight", {}, {"w"}, nested(7, "own")) + rest) + nested(8, domain) +
          nested(25, function),
      model(nested(15, nested(1, stored) + nested(2, indices) + number(3, 2)) + rest)};
  std::filesystem::create_directory(folder / "blobs");
  write_file(folder / "blobs/1", models[GENERATE(0, 1)]);
  write_file(folder / "blobs/2", bytes_of<float>({3, 4}));
  std::filesystem::create_symlink("blobs/1", folder / "model.onnx");
  std::filesystem::create_symlink("blobs/2", folder / "data");
  guarded guard;
  auto watch = tv::attach(guard.debug, env(), folder / "model.onnx", one_thread());
  CHECK(floats_of(row(1, 1).run(watch)[0]) == std::vector<float>{4, 5});
}

TEST_CASE("stored integers are kept in each of their forms, and an attribute is no output") {
  const std::vector<std::int64_t> wanted = {-1, 300};
  const std::string packed = varint(~std::uint64_t{0}) + varint(300);
  const auto constant = [](std::string_view value, std::string_view kind,
                           const std::string& fields) {
    return node(value, "Constant", {}, {value}, nested(5, nested(1, kind) + fields));
  };
  const std::string alpha = nested(1, "alpha") + varint(8 * 2 + 5) + bytes_of<float>({0.5F});
  const std::string bytes =
      model(initializer(tensor("packed", i64, {2}, nested(7, packed))) +
            initializer(tensor("unpacked", i64, {2}, number(7, -1) + number(7, 300))) +
            initializer(tensor("unsigned", u64, {2}, nested(11, packed))) +
            constant("list", "value_ints", number(8, -1) + number(8, 300)) +
            constant("one", "value_int", number(3, 300)) + input("x") +
            node("act", "LeakyRelu", {"x"}, {"y"}, nested(5, alpha)) + output("y"));
  tv::detail::onnx::graph graph;
  REQUIRE_FALSE(tv::detail::onnx::read_model(bytes, graph));
  const tv::detail::onnxruntime::weight_survey survey(graph, ".");
  const auto kept = [&](std::string_view name) {
    const auto found = survey.stored(name);
    return found && found->bytes ? bytes_of(*found->bytes) : "nothing";
  };
  for (const char* name : {"packed", "unpacked", "unsigned", "list"}) {
    CHECK(kept(name) == bytes_of(wanted));
  }
  CHECK(kept("one") == bytes_of<std::int64_t>({300}));
  CHECK(kept("y") == "nothing");
}

TEST_CASE("a mask stays one through an op that only selects") {
  guarded guard;
  auto watch = attach(
      guard.debug,
      attention(weight("all", {3, 2}, {0, -inf, -inf, -inf, 0, 0}) +
                initializer(tensor("rows", boolean, {3}, nested(9, bytes_of<char>({1, 0, 1})))) +
                node("pick", "Compress", {"all", "rows"}, {"mask"}, int_attribute("axis", 0)) +
                node("masked", "Add", {"scores", "mask"}, {"masked"})),
      {.nodes = "*"});
  square().run(watch);
  CHECK(guard.log.messages.empty());
}

TEST_CASE("a bad file is refused, with the place and the cause") {
  const fixture::scratch_directory folder;
  guarded guard;
  const auto open = [&](const std::string& name) {
    return tv::attach(guard.debug, env(), folder / name, one_thread());
  };
  const auto refused = [&](const std::string& bytes, const std::string& reason) {
    write_file(folder / "bad.onnx", bytes);
    CHECK_THROWS_WITH(open("bad.onnx"), ContainsSubstring(R"(bad.onnx": )" + reason));
  };
  CHECK_THROWS_WITH(open("absent.onnx"), ContainsSubstring("No such file"));
  CHECK_THROWS_WITH(open(""), ContainsSubstring("not a regular file"));
  refused("", "there is no graph");
  refused(perceptron().substr(0, 50), "byte 2: a field claims");
  refused("<html>", "byte 0: this is not a protobuf field");
  refused("version https://git-lfs.github.com/spec/v1", "this is a Git LFS pointer");
  refused("....ORTM", "this is in the ORT format");
  refused(model(node("", "Neg", {"y"}, {"a"}) + node("", "Neg", {"a"}, {"y"}) + output("y")),
          "the nodes of the graph form a cycle");
  refused(model(node("", "Constant", {}, {"a"}) + node("", "Pad", {"a", "x"}, {"t", "a"}) +
                node("", "MatMul", {"t", "a"}, {"y"}) + input("x") + output("y")),
          R"(the value "a" is made twice)");
  std::string deep;
  for (int depth = 0; depth < 200; ++depth) {
    deep = node("", "If", {"x"}, {"y"}, graph_attribute("then_branch", deep));
  }
  CHECK_THROWS_WITH(attach(guard.debug, model(deep)), ContainsSubstring("nested more than"));

  const std::string whole = perceptron();
  for (std::size_t size = 0; size < whole.size(); ++size) {
    CHECK_THROWS_AS(attach(guard.debug, whole.substr(0, size)), Ort::Exception);
  }
}

TEST_CASE("the mechanism is named, from watched and stored inputs in their order") {
  const auto cause = [](const std::string& nodes, const feed& given) {
    guarded guard;
    auto watch = attach(guard.debug, model(input("x") + nodes + output("y")), {.nodes = "*"});
    given.run(watch);
    return only_finding(guard.debug).cause.value_or(tv::root_cause{});
  };
  const std::string by = weight("by", {2}, {1, 0}) + node("ratio", "Div", {"x", "by"}, {"y"});
  CHECK(cause(by, row(1, 0)).mechanism == tv::mechanism::zero_by_zero);
  CHECK(cause(by, row(1, 1)).mechanism == tv::mechanism::division_by_zero);
  CHECK(cause(by, row(1, 1)).input == "by");
  CHECK(cause(by, row(not_a_number, 1)).mechanism == tv::mechanism::bad_input);

  const std::string norm = weight("scale", {2}, {1, 1}) + weight("bias", {2}, {3, 4}) +
                           node("norm", "LayerNormalization", {"x", "scale", "bias"}, {"y"});
  const auto huge = [] { return feed{}.with("x", {2, 2}, {1, 2, 2e19F, -2e19F}); };
  const tv::root_cause collapsed = cause(norm, huge());
  CHECK(collapsed.mechanism == tv::mechanism::absorbed_infinity);
  CHECK(collapsed.row == tv::axes{1});
  // Older models list every weight as an input too, which a run may then give.
  const std::string listed = norm + input("scale") + input("bias");
  CHECK(cause(listed, huge()).row == tv::axes{1});
  CHECK(cause(listed, huge().with("bias", {2}, {5, 6})).row == tv::axes{1});
}

TEST_CASE("the log of a flag is a mask") {
  guarded guard;
  auto watch = attach(guard.debug,
                      attention(weight("least", {}, {1.5F}) +
                                node("keep", "Greater", {"scores", "least"}, {"keep"}) +
                                node("ones", "Cast", {"keep"}, {"ones"}, int_attribute("to", 1)) +
                                node("mask", "Log", {"ones"}, {"mask"}) +
                                node("masked", "Add", {"scores", "mask"}, {"masked"})),
                      {.nodes = "*"});
  square().run(watch);
  CHECK(guard.log.messages.empty());
}
