#include <cstdlib>
#include <fstream>
#include <limits>
#include <string>
#include <thread>
#include <vector>

#include <ATen/autocast_mode.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/script.h>

#include <tensorvigil/backend/libtorch.hpp>
#include <tensorvigil/pipeline/pipeline.hpp>

#include "networks.hpp"
#undef CHECK // LibTorch has one too

#include <catch2/catch_test_macros.hpp>

#include "backend/laws.hpp"
#include "support/captured_log.hpp"
#include "support/scratch_directory.hpp"
#include "watchers.hpp"

namespace nn = torch::nn;
using fixture::contains;
using names = std::vector<std::string>;

namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float nan_value = std::numeric_limits<float>::quiet_NaN();

nn::Sequential two_layers() {
  torch::manual_seed(1);
  return nn::Sequential(
      {{"fc1", nn::Linear(4, 8)}, {"act", nn::ReLU()}, {"fc2", nn::Linear(8, 3)}});
}

/// Always takes the path of a tensor on another device.
struct on_device {
  static constexpr auto kind = tv::policy_kind::backend;

  static auto read(const at::Tensor& tensor) {
    return tv::backend::libtorch::reduced(tensor);
  }
};

at::Tensor borrow(const tv::view& values, at::ScalarType type) {
  const std::vector<std::int64_t> shape(values.shape().begin(), values.shape().end());
  return values.size() == 0 ? at::empty(shape, type)
                            : at::from_blob(const_cast<std::byte*>(values.data()), shape, type);
}

constexpr std::pair<tv::dtype, at::ScalarType> dtypes[] = {
    {tv::dtype::f64, at::kDouble},
    {tv::dtype::f32, at::kFloat},
    {tv::dtype::f16, at::kHalf},
    {tv::dtype::bf16, at::kBFloat16},
    {tv::dtype::f8_e4m3fn, at::kFloat8_e4m3fn},
    {tv::dtype::f8_e5m2, at::kFloat8_e5m2},
    {tv::dtype::i64, at::kLong},
    {tv::dtype::u8, at::kByte},
    {tv::dtype::u16, at::kUInt16},
    {tv::dtype::boolean, at::kBool}};

} // namespace

TEST_CASE("the backend obeys the laws") {
  for (const auto& pair : dtypes) {
    const laws::suite suite(tv::backend::libtorch{}, pair.first,
                            [&](const tv::view& values) { return borrow(values, pair.second); });
    for (const std::size_t rank : {0U, 1U, 4U}) {
      suite.dense(rank, laws::read::in_place);
    }
    suite.transposed([](const at::Tensor& x) { return x.t(); }, laws::read::in_place);
    suite.sliced([](const at::Tensor& x) { return x.slice(0, 1, 5).slice(1, 1, 7, 2); });
    suite.broadcast([](const at::Tensor& x) { return x.expand({3, 7}); }, laws::read::in_place);
  }
  laws::check_skipped<tv::backend::libtorch>(at::eye(2).to_sparse(), tv::view_error::sparse);
  laws::check_skipped<tv::backend::libtorch>(at::ones(2, at::kComplexFloat),
                                             tv::view_error::complex);
  laws::check_skipped<tv::backend::libtorch>(at::ones(2, at::kMeta), tv::view_error::no_values);
  laws::check_skipped<tv::backend::libtorch>(at::Tensor(), tv::view_error::no_values);
}

TEST_CASE("a tensor whose storage was freed under it is skipped") {
  const at::Tensor shard = at::ones(8).narrow(0, 4, 4);
  shard.storage().unsafeGetStorageImpl()->reset();
  laws::check_skipped<tv::backend::libtorch>(shard, tv::view_error::no_values);
}

TEST_CASE("nothing is reduced on a stream that is being captured") {
  struct capturing final : c10::impl::NoOpDeviceGuardImpl<at::kCPU> {
    bool isStreamCapturing(const c10::Stream& /*stream*/) const override {
      return true;
    }
  } const device;
  const at::Tensor tensor = at::ones(2);
  tv::statistics found;
  auto& slot = c10::impl::device_guard_impl_registry[static_cast<std::size_t>(at::kCPU)];
  const auto* const real = slot.exchange(&device);
  const tv::view_error error = on_device::read(tensor).measure(tv::need::cheap, found);
  slot = real;
  CHECK(error == tv::view_error::captured);
}

TEST_CASE("the program's autocast does not reach a reduction") {
  const at::Tensor tensor = torch::tensor({1.0F, 1025.0F}).to(at::kHalf);
  tv::statistics found;
  at::autocast::set_autocast_enabled(at::kCPU, true);
  at::autocast::set_autocast_dtype(at::kCPU, at::kBFloat16);
  CHECK_NOTHROW(on_device::read(tensor).measure(tv::need::cheap, found));
  at::autocast::set_autocast_enabled(at::kCPU, false);
  CHECK(found.max() == 1025.0);
}

TEST_CASE("collectives are not read, and no mask passes through a product or a norm") {
  using tv::detail::libtorch::op_nature;
  const auto nature = [](const char* name) {
    const auto op = c10::Dispatcher::singleton().findSchemaOrThrow(name, "");
    return tv::detail::libtorch::traits_from(op.schema()).nature;
  };
  for (const char* name : {"c10d::broadcast_", "c10d::_allgather_base_", "aten::record_stream",
                           "_c10d_functional::all_gather_into_tensor"}) {
    CAPTURE(name);
    CHECK(nature(name) == op_nature::moves);
  }
  for (const char* name : {"aten::_scaled_mm", "aten::addmv", "aten::tensordot",
                           "aten::mkldnn_convolution", "aten::_native_batch_norm_legit"}) {
    CAPTURE(name);
    CHECK(nature(name) == op_nature::mixes);
  }
}

TEST_CASE("reducing with ATen ops gives the statistics of a scan") {
  const auto close = [](std::optional<double> a, std::optional<double> b, double scale) {
    return a.has_value() == b.has_value() && (a == b || std::abs(*a - *b) <= 1e-4 * scale);
  };
  const auto compare = [&](const at::Tensor& tensor) {
    const tv::statistics scanned =
        tv::scan<tv::need::cheap>(*tv::backend::libtorch::read(tensor).whole());
    tv::statistics reduced;
    REQUIRE(on_device::read(tensor).measure(tv::need::everything, reduced) == tv::view_error::none);
    CHECK(reduced.measured == tv::need::cheap);
    CHECK(reduced.count == scanned.count);
    CHECK(reduced.non_finite.nan.count == scanned.non_finite.nan.count);
    CHECK(reduced.non_finite.total() == scanned.non_finite.total());
    CHECK(reduced.non_finite.first() == scanned.non_finite.first());
    CHECK(reduced.zeros == scanned.zeros);
    CHECK(reduced.subnormals == scanned.subnormals);
    CHECK(reduced.min() == scanned.min());
    CHECK(reduced.max() == scanned.max());
    const double size = scanned.abs_max().value_or(0);
    CHECK(close(reduced.mean(), scanned.mean(), size));
    CHECK(close(reduced.stddev(), scanned.stddev(), size));
    CHECK(close(reduced.mean_abs(), scanned.mean_abs(), size));
    CHECK(close(reduced.kurtosis(), scanned.kurtosis(),
                1 + std::abs(scanned.kurtosis().value_or(0))));
  };
  for (const auto& pair : dtypes) {
    CAPTURE(name_of(pair.first));
    laws::cases::for_each_sample(pair.first, {130, 67}, [&](const tv::view& values) {
      compare(borrow(values, pair.second).t());
    });
  }
  compare(torch::tensor({1e-310, 0.0, 3e-320}, at::kDouble));
  compare(torch::tensor({1e308, -1e307}, at::kDouble));
  compare(torch::tensor({nan_value, -infinity}));
  compare(torch::empty({0, 3}));
}

TEST_CASE("a fault is found the same when tensors are reduced where they lie") {
  const auto run = watchers::training();
  const auto watch = tv::attach(run.debug, {.always_reduce = true});
  torch::tensor({1.0, 2.0, -1.0, 4.0}).view({2, 2}).sqrt();
  CHECK(run.alarms() == names{"non_finite activation sqrt"});
  CHECK(run.first_alarm().index == tv::axes{1, 0});
}

TEST_CASE("every op is seen with its inputs and duration, forward and backward") {
  nn::Sequential model = two_layers();
  const torch::Tensor x = torch::randn({5, 4});
  const auto run = watchers::training();
  {
    const auto watch = tv::attach(run.debug, model);
    model->forward(x).sum().backward();
    run.debug.end_step();
  }
  model->forward(x); // no longer watched

  names seen;
  for (const watchers::seen_op& op : *run.ops) {
    seen.push_back(op.name);
    CHECK(op.timed);
  }
  CHECK(seen == names{"fc1.t", "fc1.addmm", "fc1.relu", "fc2.t", "fc2.addmm", "fc2.sum",
                      "fc2.ones_like", "fc2.sum.SumBackward0", "fc2.addmm.AddmmBackward0",
                      "fc2.t.TBackward0", "fc1.relu.ReluBackward0", "fc1.addmm.AddmmBackward0",
                      "fc1.t.TBackward0"});
  CHECK(run.ops->at(3).inputs == names{"fc2.weight"});
  CHECK(run.ops->at(4).inputs == names{"fc2.bias", "fc1.relu", "fc2.t"});
  CHECK(run.has_site("fc1.weight", tv::role::gradient));
  CHECK(run.has_site("fc2.bias", tv::role::parameter));
  CHECK(run.alarms().empty());
}

TEST_CASE("a bad weight is traced to the op that reads it") {
  for (const float bad : {nan_value, -infinity}) {
    nn::Sequential model = two_layers();
    model->named_parameters()["fc2.weight"].data()[1][6] = bad;
    const auto run = watchers::training();
    const auto watch = tv::attach(run.debug, model);
    const c10::InferenceMode inference;
    model->forward(torch::randn({5, 4})).softmax(1);
    CHECK(run.debug.end_step().stop);
    CHECK(run.alarms() == names{"non_finite activation fc2.addmm"});
    CHECK(contains(run.first_alarm().advice,
                   "\"fc2.weight\", which has 1 non-finite value, first at index [1, 6]"));
  }
}

TEST_CASE("a fault in the backward pass names its forward op") {
  nn::Sequential model = two_layers();
  const auto run = watchers::training();
  const auto watch = tv::attach(run.debug, model);
  const torch::Tensor y = model->forward(torch::randn({5, 4}));
  (y - y.detach()).square().sqrt().sum().backward();
  CHECK(run.alarms() == names{"non_finite gradient fc2.sqrt.SqrtBackward0"});
  CHECK(contains(run.first_alarm().advice, "the backward pass of \"fc2.sqrt\""));
}

TEST_CASE("masks, unwritten memory and formulas that mask their own NaNs raise nothing") {
  const torch::Tensor garbage = torch::full({2, 8, 4}, nan_value);
  const torch::Tensor earlier_mask = torch::full({3, 3}, -infinity).triu(1);
  const auto run = watchers::training();
  const auto watch = tv::attach(run.debug);

  const torch::Tensor x = torch::randn({3, 3}, torch::requires_grad());
  const torch::Tensor causal = torch::ones({3, 3}, torch::kBool).triu(1);
  torch::Tensor scores = x.matmul(x).masked_fill(causal, -infinity).div(2).add(earlier_mask);
  scores.mul_(0.5).to(torch::kHalf).log_softmax(1).exp().sum().backward();
  torch::baddbmm(earlier_mask, x.unsqueeze(0), x.unsqueeze(0)).topk(3);
  const torch::Tensor lowest = causal * std::numeric_limits<float>::lowest();
  (lowest + lowest).softmax(1);
  lowest.to(torch::kHalf).neg().clamp_max(infinity);
  (x * 0).norm().backward();

  torch::Tensor cache = garbage.clone();
  cache.index_copy_(1, torch::tensor({0}), torch::ones({2, 1, 4}));
  cache.select(1, 1).copy_(torch::ones({2, 4}));
  torch::cat({cache, torch::empty_like(cache)}, 1).narrow(1, 0, 2).sum();
  torch::atleast_3d(torch::broadcast_tensors({cache, cache})[0]).rot90();
  torch::zeros({2, 8, 4}).set_data(cache);
  cache.swapaxes_(1, 2);
  cache.transpose_(0, 1).unsqueeze_(0).normal_();
  CHECK(run.alarms().empty());

  x.softmax(1).mul(0).log();
  CHECK(run.alarms() == names{"non_finite activation log"});
}

TEST_CASE("ops in place, into an argument and on lists are checked") {
  const auto first_site = [](const auto& work) {
    const auto run = watchers::training();
    const auto watch = tv::attach(run.debug);
    torch::Tensor x = torch::tensor({1.0F, 0.0F});
    work(x);
    return run.first_alarm().site;
  };
  CHECK(first_site([](torch::Tensor& x) { x.log_(); }) == "log_");
  CHECK(first_site([](torch::Tensor& x) { torch::div_out(x, torch::ones(2), x); }) == "div");
  CHECK(first_site([](torch::Tensor& x) { at::_foreach_reciprocal_({x + 1, x}); }) ==
        "_foreach_reciprocal_:1");
  CHECK(first_site([](torch::Tensor& x) { torch::ones(2, torch::kHalf).copy_(x * 1e6); }) ==
        "copy_");
}

TEST_CASE("an overflow under autocast is placed, and says what to do") {
  nn::Sequential model = two_layers();
  const auto run = watchers::training();
  const auto watch = tv::attach(run.debug, model);
  at::autocast::set_autocast_enabled(at::kCPU, true);
  at::autocast::set_autocast_dtype(at::kCPU, at::kHalf);
  model->forward(torch::randn({2, 4}));
  const bool quiet = run.alarms().empty();
  model->forward(1e6 * torch::eye(4));
  at::autocast::set_autocast_enabled(at::kCPU, false);
  at::autocast::clear_cache();
  CHECK(quiet);
  CHECK(run.alarms() == names{"non_finite activation fc1.addmm"});
  CHECK(contains(run.first_alarm().advice, "must cast it to f16 inside"));
  CHECK(run.first_alarm().cause.value_or(tv::root_cause{}).scale_exponent == -4);
}

TEST_CASE("a TorchScript module is watched, also once it is optimised") {
  torch::jit::Module inner("Inner");
  inner.register_parameter("weight", torch::ones({3, 3}), false);
  inner.define("def forward(self, x):\n  return torch.log(torch.matmul(x, self.weight))\n");
  torch::jit::Module model("Outer");
  model.register_module("proj", inner);
  model.define("def forward(self, x):\n  return x + self.proj.forward(x) * 2\n");

  const auto run = watchers::training();
  const auto watch = tv::attach(run.debug, model);
  for (int pass = 0; pass < 5; ++pass) {
    model.forward({torch::ones({2, 3})});
    run.debug.end_step();
  }
  CHECK(run.alarms().empty());
  model.forward({-torch::ones({2, 3})});
  CHECK(run.alarms() == names{"non_finite activation proj.log"});

  // The example, on the same model: about half of its noise is negative.
  const fixture::scratch_directory folder;
  inner.save(folder / "faulty.pt");
  inner = torch::jit::Module("Sound");
  inner.register_parameter("weight", torch::ones({3, 3}, torch::requires_grad()), false);
  inner.define("def forward(self, x):\n  return torch.tanh(torch.matmul(x, self.weight))\n");
  inner.save(folder / "sound.pt");
  const auto status = [&](const char* file, const std::string& input) {
    const std::string command = LIBTORCH_CHECK " " + folder / file + " " + input;
    const int result = std::system(command.c_str());
    return WEXITSTATUS(result);
  };
  CHECK(status("faulty.pt", "64x3") == 1);
  CHECK(status("sound.pt", "64x3") == 0);
  CHECK(status("sound.pt", "64x3x") == 2);

  // Three times 30000 is too much for f16.
  const std::string large = folder / "large.pt";
  const std::vector<char> bytes = torch::jit::pickle_save(torch::full({2, 3}, 3e4));
  std::ofstream(large, std::ios::binary) << std::string(bytes.begin(), bytes.end());
  CHECK(status("sound.pt", "64x3 --forecast") == 0);
  CHECK(status("sound.pt", large + " --forecast") == 1);
  CHECK(status("sound.pt", large + " --forecast --storage bf16") == 0);
}

TEST_CASE("ops on any thread are seen, and a watch may end while they run") {
  const auto run = watchers::training();
  std::jthread busy([](const std::stop_token& token) {
    while (!token.stop_requested()) {
      torch::ones(8).exp();
    }
  });
  for (int round = 0; round < 200; ++round) {
    const auto brief = watchers::throwing();
    const auto watch = tv::attach(brief.debug);
    std::this_thread::yield();
  }
  const auto watch = tv::attach(run.debug);
  std::jthread([] { torch::zeros(2).reciprocal(); }).join();
  CHECK(run.alarms() == names{"non_finite activation reciprocal"});
}

TEST_CASE("an action's exception comes out of the next end_step") {
  const auto run = watchers::throwing();
  const auto watch = tv::attach(run.debug);
  torch::zeros(2).log();
  CHECK_THROWS(run.debug.end_step());
  CHECK_NOTHROW(run.debug.end_step());
  CHECK_THROWS(
      torch::ones(2).matmul(torch::ones(3))); // LibTorch's own, after which all is as before
  torch::ones(2).exp();
  CHECK(run.has_site("exp", tv::role::activation));
}

TEST_CASE("what cannot be read is counted and named") {
  const auto run = watchers::training();
  const auto watch = tv::attach(run.debug);
  torch::fft_fft(torch::ones(4));
  torch::eye(2).to_sparse();
  torch::ones(2, at::kMeta).exp();
  names skipped;
  for (const tv::site_record& site : run.snapshot().sites) {
    skipped.push_back(site.name +
                      (site.skipped != 0 ? " " + std::string(name_of(site.skip_reason)) : ""));
  }
  CHECK(skipped == names{"fft_fft complex", "eye", "to_sparse sparse", "exp no_values"});
}

TEST_CASE("a poisoned request stops alone, by itself or as a row of a batch") {
  nn::Sequential model = two_layers();
  const auto run = watchers::training();
  const auto watch = tv::attach(run.debug, model);
  torch::Tensor batch = torch::randn({8, 4});
  batch[5][2] = nan_value;

  for (const bool shared : {false, true}) {
    std::vector<watchers::watcher> requests;
    std::vector<tv::probe> handles;
    handles.reserve(8);
    for (int id = 0; id < 8; ++id) {
      handles.push_back(requests.emplace_back(run.request(id)).debug);
    }
    if (shared) {
      const auto serving = watch.route(handles);
      model->forward(batch).flatten().exp();
    } else {
      std::vector<std::jthread> threads;
      threads.reserve(8);
      for (std::size_t id = 0; id < 8; ++id) {
        threads.emplace_back([&, id] {
          const auto serving = watch.route(handles[id]);
          model->forward(batch.narrow(0, static_cast<std::int64_t>(id), 1));
        });
      }
    }
    for (std::size_t id = 0; id < 8; ++id) {
      CHECK(handles[id].end_step().stop == (id == 5));
    }
  }
  CHECK(run.alarms() == names(2, "non_finite activation fc1.addmm.input"));
  CHECK(!run.debug.status().stop);
}

TEST_CASE("a row is followed through a reshape and a transpose, or else all are stopped") {
  const auto run = watchers::training();
  const auto watch = tv::attach(run.debug);
  torch::Tensor batch = torch::ones({3, 3, 4});
  batch[1][2][0] = -1;
  const auto stopped = [&](const auto& model) {
    const std::vector requests = {run.request(0), run.request(1), run.request(2)};
    const std::vector<tv::probe> rows = {requests[0].debug, requests[1].debug, requests[2].debug};
    const auto serving = watch.route(rows);
    model(batch);
    std::string flags;
    for (const tv::probe& row : rows) {
      flags += row.end_step().stop ? 'x' : '.';
    }
    return flags;
  };
  using torch::Tensor;
  CHECK(stopped([](const Tensor& x) { x.view({9, 4}).log().view({3, 12}).exp(); }) == ".x.");
  CHECK(contains(run.first_alarm().advice, "It began at \"log\""));
  CHECK(stopped([](const Tensor& x) { x.narrow(1, 1, 2).transpose(0, 1).log(); }) == ".x.");
  CHECK(stopped([](const Tensor& x) { x.transpose(0, 1).log().sum(0).exp(); }) == ".x.");
  CHECK(stopped([](const Tensor& x) { x.transpose(0, 1).log(); }) == "xxx");
}

TEST_CASE("+Inf is a mask's only if the program made such a mask") {
  const torch::Tensor data = torch::tensor({1.0F, infinity});
  const auto first_site = [](const auto& work) {
    const auto run = watchers::training();
    const auto watch = tv::attach(run.debug);
    work();
    return run.first_alarm().site;
  };
  CHECK(first_site([&] { data.mul(2).sum(); }) == "mul.input");
  CHECK(first_site([] { torch::tensor({-infinity, 3e38F}).mul(2); }) == "mul");
  CHECK(first_site([] {
          torch::ones(2).masked_fill(torch::tensor({true, false}), infinity).div(2);
        }).empty());
  CHECK(first_site([] { torch::tensor({-1e9F, 0.0F}).to(torch::kHalf); }).empty());
}

TEST_CASE("threads may run a backward pass over one graph") {
  const auto run = watchers::training();
  const auto watch = tv::attach(run.debug);
  const torch::Tensor x = torch::ones(4, torch::requires_grad());
  const torch::Tensor y = x.exp().sin().mul(2);
  std::vector<std::jthread> threads(4);
  for (std::jthread& each : threads) {
    each = std::jthread([&] {
      for (int pass = 0; pass < 200; ++pass) {
        y.sum().backward({}, true);
      }
    });
  }
  threads.clear();
  CHECK(run.has_site("sin.SinBackward0", tv::role::gradient));
  CHECK(run.alarms().empty());
}

TEST_CASE("each of several modules has its own ops and gradients") {
  nn::Sequential first = two_layers();
  nn::Sequential second(nn::Linear(3, 2));
  const auto one = watchers::training();
  const auto other = watchers::training();
  const auto watch_first = tv::attach(one.debug, first, {.prefix = "a."});
  const auto watch_second = tv::attach(other.debug, second);
  second->forward(first->forward(torch::randn({5, 4}))).sum().backward();
  CHECK(one.has_site("a.fc1.weight", tv::role::gradient));
  CHECK(one.has_site("a.fc2.addmm.AddmmBackward0", tv::role::gradient));
  CHECK(other.has_site("0.weight", tv::role::gradient));
  first->forward(torch::ones({1, 4})).mul(0).log();
  CHECK(one.alarms() == names{"non_finite activation a.fc2.log"});
  CHECK(other.alarms().empty());
}

TEST_CASE("an unwatched request is not looked at, and a pipeline that is off installs nothing") {
  const auto run = watchers::training();
  {
    const auto watch = tv::attach(run.debug);
    run.watch_one_in(3);
    for (int id = 0; id < 6; ++id) {
      const watchers::watcher request = run.request(id);
      const auto serving = watch.route(request.debug);
      torch::zeros(1).log();
      CHECK(request.debug.status().stop == (id % 3 == 0));
    }
    CHECK(run.snapshot().unwatched_requests == 4);
    CHECK(at::hasGlobalCallbacks());
  }
  const tv::pipeline<tv::backend::libtorch> off;
  const auto nothing = tv::attach(off, two_layers());
  const auto neither = tv::attach(tv::probe());
  STATIC_CHECK(std::is_empty_v<decltype(nothing)>);
  CHECK(!at::hasGlobalCallbacks());
}

namespace {

/// The one finding that some ops raise.
tv::finding only_finding(const auto& work, const auto&... model) {
  const auto run = watchers::training();
  const auto watch = tv::attach(run.debug, model...);
  work(run.debug);
  CHECK(run.alarms().size() == 1);
  return run.first_alarm();
}

std::string story(const tv::finding& found) {
  return found.site + " " + std::string(found.cause ? name_of(found.cause->mechanism) : "none");
}

tv::root_cause cause_of(const tv::finding& found) {
  return found.cause.value_or(tv::root_cause{});
}

} // namespace

TEST_CASE("the mechanism is named, also of ops in place") {
  using torch::Tensor;
  const Tensor x = torch::tensor({{1.F, 2.F, 3.F, 4.F}, {1.F, 800.F, -3.F, 4.F}});
  const auto told = [&](const auto& work) {
    return story(only_finding([&](tv::probe) { work(x.clone()); }));
  };
  CHECK(told([](const Tensor& y) {
          y.to(torch::kHalf).mul(50).add_(y.to(torch::kHalf).mul(50));
        }) == "add_ overflow");
  CHECK(told([](const Tensor& y) { y.to(torch::kHalf).pow(2).mean(-1).rsqrt(); }) ==
        "pow overflow");
  CHECK(told([](const Tensor& y) { y.log_(); }) == "log_ log_of_negative");
  CHECK(told([](const Tensor& y) { y.div_(0); }) == "div_ division_by_zero");
  CHECK(told([](const Tensor& y) {
          const Tensor weights = (y - 1000).exp();
          weights.div_(weights.sum(-1, true));
        }) == "div_ zero_by_zero");

  const Tensor hidden = x > 100;
  CHECK(told([&](const Tensor& y) { y.masked_fill(hidden, -infinity).mean(); }) ==
        "mean stray_mask");
  CHECK(told([&](const Tensor& y) { y.masked_fill(hidden, -infinity).mul(~hidden); }) ==
        "mul zero_times_inf");
  CHECK(told([&](const Tensor& y) { y.masked_fill(hidden, -infinity).tanh_().softmax(1); }) ==
        "tanh_ absorbed_infinity");
}

TEST_CASE("the log of a position or a flag is a mask, until an op that is no selection reads it") {
  const auto run = watchers::training();
  const auto watch = tv::attach(run.debug);
  const torch::Tensor distance =
      (torch::arange(6).unsqueeze(0) - torch::arange(6).unsqueeze(1)).abs();
  const torch::Tensor far = (distance.to(torch::kFloat) / 2).log().div(3).mul(8).to(torch::kLong);
  torch::where(distance < 2, distance, far);
  const torch::Tensor mask = (distance < 3).to(torch::kFloat).log();
  (torch::randn({6, 6}) + mask).softmax(1);
  CHECK(run.alarms().empty());
  mask.sum();
  CHECK(story(run.first_alarm()) == "sum stray_mask");

  const torch::Tensor pixels = torch::zeros(2, torch::kByte);
  CHECK(story(only_finding([&](tv::probe) { pixels.to(torch::kFloat).log(); })) ==
        "log log_of_zero");
}

TEST_CASE("a norm that divides by an infinite variance is caught") {
  const torch::Tensor x = torch::tensor({{1.F, 2.F, 3.F, 4.F}, {1.F, 1e20F, -3.F, 4.F}});
  const tv::finding found = only_finding([&](tv::probe) {
    REQUIRE(torch::rms_norm(x, {4}, torch::ones(4))[1].abs().sum().item<float>() == 0);
  });
  CHECK(story(found) == "rms_norm absorbed_infinity");
  CHECK(cause_of(found).row == tv::axes{1});
}

TEST_CASE("a cache's NaN is traced to its slot, or to the masked row that an earlier step wrote") {
  nn::Sequential model(nn::Identity{});
  const torch::Tensor cache = model->register_buffer("values", torch::zeros({6, 4}));
  const torch::Tensor weights = torch::tensor({{0.5F, 0.5F, 0.F, 0.F, 0.F, 0.F}});
  {
    const auto run = watchers::training();
    const auto watch = tv::attach(run.debug, model);
    const torch::Tensor padding = torch::tensor({{false}, {true}});
    cache.narrow(0, 3, 2).copy_(torch::ones({2, 4}).masked_fill(padding, -infinity).softmax(1));
    run.debug.end_step();
    run.debug.end_step();
    weights.matmul(cache);
    CHECK(story(run.first_alarm()) == "softmax masked_row");
    CHECK(cause_of(run.first_alarm()).row == tv::axes{1});
    CHECK(contains(run.snapshot().findings.back().advice, R"("softmax" went wrong in step 0)"));
  }
  const tv::finding afresh = only_finding([&](tv::probe) { weights.matmul(cache); }, model);
  CHECK(story(afresh) == "values bad_cache");
  CHECK(cause_of(afresh).slot == 4);
}
