#include <algorithm>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include <torch/csrc/profiler/orchestration/observer.h>
#include <torch/optim/adam.h>

#include <tensorvigil/backend/libtorch.hpp>

#include "networks.hpp"
#undef CHECK // LibTorch has one too

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "watchers.hpp"

namespace {

using category = tv::memory_category;
constexpr std::int64_t width = 64;
constexpr std::uint64_t row_bytes = width * sizeof(float);

struct two_layers : torch::nn::Module {
  torch::nn::Linear fc1 = register_module("fc1", torch::nn::Linear(width, 2 * width));
  torch::nn::Linear fc2 = register_module("fc2", torch::nn::Linear(2 * width, width));

  torch::Tensor forward(const torch::Tensor& x) {
    return fc2(torch::relu(fc1(x)));
  }
};

std::uint64_t live_in(const tv::memory_result& report, category wanted) {
  const auto& all = report.devices.at(0).categories;
  const auto found = std::ranges::find(all, wanted, &tv::memory_use::category);
  return found != all.end() ? found->live_bytes : 0;
}

std::vector<tv::finding> leaks_of(const watchers::watcher& run) {
  std::vector<tv::finding> all = run.snapshot().findings;
  std::erase_if(all, [](const tv::finding& each) { return each.kind != "memory_leak"; });
  return all;
}

/// Runs `handle(id)` for each request on another thread. No request ends a step.
void serve(const watchers::watcher& run, const auto& watch, int requests, const auto& handle) {
  std::thread([&] {
    for (int id = 0; id < requests; ++id) {
      const watchers::watcher request = run.request(id);
      const auto serving = watch.route(request.debug);
      handle(id);
    }
  }).join();
}

} // namespace

TEST_CASE("a serving thread that keeps each output is a leak, with its rate and owner") {
  two_layers model;
  const watchers::watcher run = watchers::profiling();
  const auto watch = tv::attach(run.debug, model);
  std::vector<torch::Tensor> kept;
  serve(run, watch, 1300, [&](int /*id*/) {
    const torch::NoGradGuard inference;
    kept.push_back(model.forward(torch::randn({8, width})));
  });

  const std::vector<tv::finding> leaks = leaks_of(run);
  REQUIRE(leaks.size() == 2); // Low while it could be a cache
  CHECK(run.alarms() == std::vector<std::string>{"memory_leak activation fc2.addmm"});
  for (const tv::finding& each : leaks) {
    CHECK(each.site == "fc2.addmm");
    CHECK(each.measured("bytes_per_request") == 8 * row_bytes);
  }
  CHECK(run.memory().owners.at(0).live_bytes == kept.size() * kept[0].nbytes());
}

TEST_CASE("a graph that is kept is one leak, owned by its largest saved tensor") {
  two_layers model;
  const watchers::watcher run = watchers::profiling();
  const auto watch = tv::attach(run.debug, model);
  torch::Tensor total = torch::zeros({});
  serve(run, watch, 150, [&](int /*id*/) {
    total = total + model.forward(torch::randn({8, width})).square().mean();
  });

  const std::vector<tv::finding> leaks = leaks_of(run);
  REQUIRE(leaks.size() == 1);
  CHECK(leaks[0].site == "fc1.relu");
  // The input, the hidden layer and the output.
  CHECK(leaks[0].measured("bytes_per_request") == row_bytes * 8 * (1 + 2 + 1));
}

TEST_CASE("a server's bounded caches are no leak") {
  two_layers model;
  const watchers::watcher run = watchers::profiling();
  const auto watch = tv::attach(run.debug, model);
  std::deque<torch::Tensor> recent;
  torch::Tensor keys = torch::empty({0, width});
  serve(run, watch, 1300, [&](int id) {
    const torch::NoGradGuard inference;
    recent.push_back(model.forward(torch::randn({1 + id * 7 % 16, width})));
    if (recent.size() > 500) {
      recent.pop_front();
    }
    const auto tagged = watch.tag("keys", category::cache);
    keys = torch::cat({keys, recent.back().narrow(0, 0, 1)});
  });

  CHECK(run.alarms().empty());
  const tv::memory_result report = run.memory();
  CHECK(live_in(report, category::cache) == keys.nbytes());
  CHECK(std::ranges::count(report.owners, "keys", &tv::memory_use::owner) == 1);
}

TEST_CASE("training is booked by category, is no leak, and is not changed") {
  const auto train = [](const watchers::watcher& run) {
    torch::manual_seed(1);
    const auto model = std::make_shared<networks::cnn>();
    const auto watch = tv::attach(run.debug, model);
    torch::optim::Adam optimiser(model->parameters(), 1e-3);
    for (std::int64_t step = 0; step < 100; ++step) {
      const std::int64_t batch = 2 + step * 5 % 7;
      optimiser.zero_grad();
      torch::cross_entropy_loss(model->forward(torch::randn({batch, 1, 28, 28})),
                                torch::randint(10, {batch}))
          .backward();
      optimiser.step();
      run.debug.end_step();
    }
    return model->parameters();
  };
  const watchers::watcher run = watchers::profiling();
  const std::vector<torch::Tensor> watched = train(run);
  const std::vector<torch::Tensor> bare = train({});
  std::uint64_t bytes = 0;
  for (std::size_t i = 0; i < bare.size(); ++i) {
    CHECK(torch::equal(watched[i], bare[i]));
    bytes += bare[i].nbytes();
  }

  CHECK(leaks_of(run).empty());
  const tv::memory_result report = run.memory();
  CHECK(live_in(report, category::weights) == bytes);
  CHECK(live_in(report, category::gradients) == bytes);
  CHECK(live_in(report, category::activations) == 0);
}

TEST_CASE("weights that are cast under the watch are counted once") {
  two_layers model;
  const watchers::watcher run = watchers::profiling();
  const auto watch = tv::attach(run.debug, model);
  const std::uint64_t before = run.memory().devices.at(0).total.live_bytes;
  model.to(torch::kDouble);
  run.debug.end_step();
  CHECK(live_in(run.memory(), category::weights) == 2 * before);
  CHECK(run.memory().devices.at(0).total.live_bytes == 2 * before);
}

TEST_CASE("the allocator is there only while a watch follows memory, and tensors outlive it") {
  const c10::Allocator* const usual = c10::GetCPUAllocator();
  const bool follows = GENERATE(false, true);
  torch::Tensor survivor;
  {
    const watchers::watcher run = follows ? watchers::profiling() : watchers::training();
    const auto watch = tv::attach(run.debug);
    CHECK((c10::GetCPUAllocator() != usual) == follows);
    CHECK(torch::profiler::impl::profilerType() == torch::profiler::impl::ActiveProfilerType::NONE);
    survivor = torch::ones({100});
  }
  CHECK(c10::GetCPUAllocator() == usual);
  survivor.resize_({100'000}); // with the allocator that made it
  CHECK(survivor.narrow(0, 0, 100).sum().item<float>() == 100);
}

TEST_CASE("threads may allocate and free while watches come and go") {
  const watchers::watcher lasting = watchers::profiling();
  const auto watch = tv::attach(lasting.debug);
  const auto work = [&] {
    const auto tagged = watch.tag("worker");
    for (int i = 0; i < 2000; ++i) {
      static_cast<void>(torch::ones({16}) + 1);
    }
  };
  {
    const std::jthread first(work);
    const std::jthread second(work);
    for (int i = 0; i < 50; ++i) {
      const watchers::watcher passing = watchers::profiling();
      const auto brief = tv::attach(passing.debug);
      std::this_thread::yield();
    }
  }
  const tv::memory_result report = lasting.memory();
  CHECK(report.devices.at(0).total.live_bytes == 0);
  CHECK(report.owners.at(0).owner == "worker");
}
