// Eight requests share one model and one pipeline. One is poisoned, and only it is stopped: first
// with a thread for each request, and then with all of them in one batch.

#include <cmath>
#include <cstdio>
#include <exception>
#include <string>
#include <thread>
#include <vector>

#include <torch/nn/modules/activation.h>
#include <torch/nn/modules/container/sequential.h>
#include <torch/nn/modules/linear.h>

#include <tensorvigil/act/stop_execution.hpp>
#include <tensorvigil/backend/libtorch.hpp>
#include <tensorvigil/pipeline/guard.hpp>

namespace tv = tensorvigil;
namespace nn = torch::nn;

namespace {

using debugger = tv::pipeline<tv::backend::libtorch, tv::preset::guard,
                              tv::on<tv::detect::non_finite, tv::act::stop_execution>>;

constexpr int request_count = 8;
constexpr int poisoned = 5;
constexpr int steps = 20;

/// For each request, how many steps it was served.
using served = std::vector<int>;

struct server {
  nn::Sequential model{
      {"in", nn::Linear(32, 64)}, {"act", nn::Tanh()}, {"out", nn::Linear(64, 32)}};
  debugger debug;
  tv::libtorch_watch<> watch = tv::attach(debug, model);

  int serve_one(int id, torch::Tensor state) {
    const c10::InferenceMode inference;
    const auto request = debug.scope("single-" + std::to_string(id));
    const auto serving = watch.route(request);
    int step = 0;
    for (; step < steps; ++step) {
      state = model->forward(state);
      if (request.end_step().stop) {
        break;
      }
    }
    return step;
  }

  served serve_on_threads(const torch::Tensor& prompts) {
    served counts(request_count);
    std::vector<std::jthread> threads;
    threads.reserve(request_count);
    for (int id = 0; id < request_count; ++id) {
      threads.emplace_back([&, id] {
        counts[static_cast<std::size_t>(id)] = serve_one(id, prompts.narrow(0, id, 1));
      });
    }
    threads.clear();
    return counts;
  }

  served serve_as_batch(torch::Tensor states) {
    const c10::InferenceMode inference;
    std::vector<debugger::scope_type> requests;
    requests.reserve(request_count);
    for (int id = 0; id < request_count; ++id) {
      requests.push_back(debug.scope("row-" + std::to_string(id)));
    }
    const std::vector<tv::probe> rows(requests.begin(), requests.end());
    const auto serving = watch.route(rows);
    served counts(request_count);
    for (int step = 0; step < steps; ++step) {
      states = model->forward(states);
      for (std::size_t row = 0; row < rows.size(); ++row) {
        counts[row] += rows[row].end_step().stop ? 0 : 1;
      }
    }
    return counts;
  }
};

bool report(const char* how, const served& counts) {
  std::printf("Steps served %s:", how);
  for (const int count : counts) {
    std::printf(" %d", count);
  }
  std::puts("");
  served expected(request_count, steps);
  expected[poisoned] = 0;
  return counts == expected;
}

} // namespace

int main() try {
  const torch::Tensor prompts = torch::randn({request_count, 32});
  prompts[poisoned][7] = NAN;
  server service;
  const bool alone = report("on threads", service.serve_on_threads(prompts));
  const bool together = report("in a batch", service.serve_as_batch(prompts));
  return alone && together && service.debug.snapshot().findings.size() == 2 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "libtorch_server: %s\n", error.what());
  return 2;
}
