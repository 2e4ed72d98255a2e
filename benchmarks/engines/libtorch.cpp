// What watching costs a LibTorch training step, beside the two usual ways of finding a NaN.

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <string>

#include <torch/torch.h>

#include <tensorvigil/analyze/memory_profile.hpp>
#include <tensorvigil/backend/libtorch.hpp>
#include <tensorvigil/collect/trace.hpp>
#include <tensorvigil/tensorvigil.hpp>

#include "../../tests/backend/libtorch/networks.hpp"
#include "interleave.hpp"

namespace tv = tensorvigil;

namespace {

/// Calls `isfinite().all()` on what each outermost op gives.
class finite_checks {
public:
  finite_checks()
      : handle_(
            at::addThreadLocalCallback(at::RecordFunctionCallback(start, end).needsOutputs(true))) {
  }
  finite_checks(const finite_checks&) = delete;
  finite_checks& operator=(const finite_checks&) = delete;
  ~finite_checks() {
    at::removeCallback(handle_);
  }

private:
  static bool is_op(const at::RecordFunction& call) {
    return std::string_view(call.name()).starts_with("aten::");
  }

  static std::unique_ptr<at::ObserverContext> start(const at::RecordFunction& call) {
    depth += is_op(call) ? 1 : 0;
    return nullptr;
  }

  static void end(const at::RecordFunction& call, at::ObserverContext* /*context*/) {
    for (const c10::IValue& output : call.outputs()) {
      if (depth == 1 && output.isTensor() && output.toTensor().defined() &&
          output.toTensor().is_floating_point()) {
        output.toTensor().detach().isfinite().all().item<bool>();
      }
    }
    depth -= is_op(call) ? 1 : 0;
  }

  static inline int depth = 0;
  at::CallbackHandle handle_;
};

template <class Model>
struct trainer {
  std::shared_ptr<Model> model;
  std::function<torch::Tensor(Model&)> loss;
  torch::optim::Adam optimiser{model->parameters(), 1e-4};

  void step(tv::probe debug = {}) {
    optimiser.zero_grad();
    const torch::Tensor value = loss(*model);
    debug.loss(value.item<double>());
    value.backward();
    optimiser.step();
    debug.end_step();
  }
};

template <class Model>
void measure(const std::string& title, trainer<Model> job, std::size_t rounds) {
  const std::filesystem::path folder =
      std::filesystem::temp_directory_path() / "tensorvigil-libtorch-benchmark";
  const tv::log_sink quiet([](tv::severity, std::string_view) {});
  const tv::pipeline<tv::backend::libtorch, tv::preset::guard> guard;
  const tv::pipeline<tv::backend::libtorch, tv::preset::root_cause> recorded;
  const tv::pipeline<tv::backend::libtorch, tv::preset::training, tv::collect::trace> full{
      quiet, tv::collect::trace{(folder / "run.jsonl").string()}};

  const tv::pipeline<tv::backend::libtorch, tv::preset::guard, tv::memory_profile> profiled;

  const auto watched = [&](tv::probe debug, bool named) {
    return [&job, debug, named] {
      const auto watch = named ? tv::attach(debug, job.model) : tv::attach(debug);
      interleave::restart_clock(); // a real run attaches once
      job.step(debug);
    };
  };
  interleave::compare(title,
                      {{"bare", [&] { job.step(); }},
                       {"guard on every op", watched(guard, false), 0, 1.05},
                       {"root_cause on every op", watched(recorded, false), 0, 1.05},
                       {"guard on every op, parameter and gradient", watched(guard, true), 0, 1.05},
                       {"preset::training and a trace", watched(full, true), 0, 1.10},
                       {"guard and memory_profile, with the module", watched(profiled, true)},
                       {"isfinite().all() on every op",
                        [&] {
                          const finite_checks checking;
                          job.step();
                        }},
                       {"anomaly mode",
                        [&] {
                          const torch::autograd::DetectAnomalyGuard detecting;
                          job.step();
                        }}},
                      rounds);
  std::filesystem::remove_all(folder);
}

} // namespace

int main(int argc, char** argv) try {
  const std::size_t rounds = argc > 1 ? std::strtoul(argv[1], nullptr, 10) : 60;
  std::printf("LibTorch with %d threads\n", at::get_num_threads());
  const torch::Tensor images = torch::randn({64, 1, 28, 28});
  const torch::Tensor labels = torch::randint(10, {64});
  measure<networks::cnn>("A small CNN, 64 images",
                         {std::make_shared<networks::cnn>(),
                          [&](networks::cnn& model) {
                            return torch::cross_entropy_loss(model.forward(images), labels);
                          }},
                         4 * rounds);
  const torch::Tensor ids = torch::randint(1000, {64, 16});
  measure<networks::transformer>("A transformer of 4 layers and width 256, 16 x 64 tokens",
                                 {std::make_shared<networks::transformer>(1000, 256, 4),
                                  [&](networks::transformer& model) {
                                    return torch::cross_entropy_loss(
                                        model.forward(ids).flatten(0, 1), ids.flatten());
                                  }},
                                 rounds);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
