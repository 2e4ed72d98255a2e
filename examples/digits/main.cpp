// Trains one network twice: as it should be, and with a bug that takes a while to show.

#include <algorithm>
#include <array>
#include <cstdio>
#include <exception>
#include <numeric>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <xtensor/core/xmath.hpp>

#include <tensorvigil/backend/xtensor.hpp>
#include <tensorvigil/collect/measure.hpp>
#include <tensorvigil/collect/trace.hpp>
#include <tensorvigil/tensorvigil.hpp>

#include "dataset.hpp"
#include "network.hpp"

namespace tv = tensorvigil;

namespace digits {
namespace {

using debugger = tv::pipeline<tv::backend::xtensor,
                              tv::on<tv::detect::non_finite, tv::act::log_tensor,
                                     tv::act::save_tensor, tv::act::stop_execution>,
                              tv::on<tv::detect::exploding_gradient, tv::act::log_warning>,
                              tv::collect::gradient_flow, tv::collect::trace,
                              tv::collect::measure<tv::need::moments | tv::need::histogram>>;

constexpr int epochs = 30;
constexpr std::size_t batch_size = 32;
constexpr float first_rate = 0.05F;
constexpr tv::hints batched = {.varying_axes = {0}};

class trainer {
public:
  trainer(debugger& debug, bool buggy) : debug_(debug), buggy_(buggy) {
    debug_.run_info("entrypoint", "digits");
  }

  /// Trains until the epochs are over or tensorvigil says stop, and gives the held-out accuracy.
  double run(const dataset& data) {
    double score = 0;
    for (int epoch = 1; epoch <= epochs && train_epoch(data.training, epoch); ++epoch) {
      debug_.phase(tv::phase::evaluation);
      score = accuracy(forward(data.held_out.pixels), data.held_out.targets);
      debug_.phase(tv::phase::training);
      if (epoch == 1 || epoch % 5 == 0) {
        std::printf("  epoch %2d: %.1f%% of the held-out digits are right\n", epoch, 100 * score);
      }
    }
    return score;
  }

private:
  bool train_epoch(const batch& all, int epoch) {
    rate_ = first_rate * static_cast<float>(epochs + 1 - epoch) / epochs;
    debug_.learning_rate(static_cast<double>(rate_));
    std::vector<std::size_t> order(all.size());
    std::iota(order.begin(), order.end(), 0);
    for (std::size_t i = 1; i < order.size(); ++i) {
      std::swap(order[i], order[random_() % (i + 1)]);
    }
    for (std::size_t first = 0; first + batch_size <= order.size(); first += batch_size) {
      if (train_step(all.rows(std::span(order).subspan(first, batch_size))).stop) {
        return false;
      }
    }
    return true;
  }

  matrix forward(const matrix& pixels) {
    debug_.activation("pixels", pixels, batched);
    hidden_[0] = relu(apply(layers_[0], "fc1", pixels, "pixels"));
    debug_.activation("fc1", hidden_[0], batched);
    hidden_[1] = relu(apply(layers_[1], "fc2", hidden_[0], "fc1"));
    debug_.activation("fc2", hidden_[1], batched);
    matrix logits = apply(layers_[2], "fc3", hidden_[1], "fc2");
    debug_.activation("fc3", logits, batched);
    return logits;
  }

  matrix apply(linear& layer, std::string_view name, const matrix& input, std::string_view from) {
    const auto timer = debug_.time_op(name, "linear", {from, layer.weight.name, layer.bias.name});
    return layer.forward(input);
  }

  tv::verdict train_step(const batch& images) {
    const matrix logits = forward(images.pixels);
    const matrix log_probs = buggy_ ? matrix(xt::log(softmax(logits))) : log_softmax(logits);
    debug_.activation("log_probs", log_probs, batched);
    debug_.loss(static_cast<double>(-xt::sum(images.targets * log_probs)() / batch_size));

    matrix gradient = (xt::exp(log_probs) - images.targets) / float{batch_size};
    gradient = relu_backward(hidden_[1], layers_[2].backward(gradient));
    gradient = relu_backward(hidden_[0], layers_[1].backward(gradient));
    layers_[0].backward(gradient);

    for (linear& layer : layers_) {
      for (parameter* each : {&layer.weight, &layer.bias}) {
        debug_.gradient(each->name, each->gradient);
        each->update(rate_, step_);
        debug_.parameter(each->name, each->value);
      }
    }
    ++step_;
    return debug_.end_step();
  }

  debugger& debug_;
  bool buggy_;
  std::mt19937 random_{1};
  std::array<linear, 3> layers_{linear("fc1", pixel_count, 128, random_),
                                linear("fc2", 128, 64, random_),
                                linear("fc3", 64, class_count, random_)};
  std::array<matrix, 2> hidden_;
  float rate_ = first_rate;
  int step_ = 0;
};

/// Sets tensorvigil's messages off from the demo's own, and wraps them.
void print_message(tv::severity /*level*/, std::string_view message) {
  constexpr std::size_t width = 80;
  for (const char* label = "tensorvigil"; !message.empty(); label = "") {
    message.remove_prefix(message.find_first_not_of(' '));
    std::size_t end = std::min(message.find('\n'), message.size());
    end = end <= width ? end : std::min(message.rfind(' ', width), end);
    std::printf("  %11s | %s\n", label, std::string(message.substr(0, end)).c_str());
    message.remove_prefix(std::min(end + 1, message.size()));
  }
}

bool healthy_run(const dataset& data, const std::string& folder) {
  std::printf("\nRun 1: the network as it should be.\n");
  debugger debug{tv::log_sink(print_message),
                 tv::collect::trace{.path = folder + "/healthy.jsonl", .sampling_rate = 0.1}};
  const double score = trainer(debug, false).run(data);

  const tv::run_snapshot seen = debug.snapshot();
  std::printf("  tensorvigil watched %zu places for %zu steps and raised %zu alarms.\n",
              seen.sites.size(), static_cast<std::size_t>(seen.run.step), seen.findings.size());
  const auto& frames = debug.get<tv::collect::gradient_flow>().frames();
  if (!frames.empty()) {
    std::printf("  Gradient norms in the last step:");
    for (const tv::layer_gradient_info& layer : frames.back().layers) {
      std::printf("  %s %.2g", layer.name.c_str(), layer.grad_norm);
    }
    std::printf("\n");
  }
  return score >= 0.95 && seen.findings.empty();
}

bool buggy_run(const dataset& data, const std::string& folder) {
  std::printf("\nRun 2: the same, but the loss takes log(softmax(x)) instead of log_softmax(x).\n");
  debugger debug{tv::log_sink(print_message), tv::act::save_tensor{folder + "/incidents"},
                 tv::collect::trace{folder + "/buggy.jsonl"}};
  trainer(debug, true).run(data);

  const tv::run_snapshot seen = debug.snapshot();
  if (!seen.stopped || seen.findings.size() != 1 || !seen.findings[0].index) {
    return false;
  }
  const tv::finding& found = seen.findings[0];
  std::printf(
      "  The run stopped in the step where it went wrong. The network had grown so sure that\n"
      "  image %d of the batch is not a %d that this probability rounded to 0, whose log is -Inf.\n"
      "  The loss became NaN too; tensorvigil counted that as an echo and named the cause.\n"
      "  The saved tensor opens with numpy.load.\n",
      static_cast<int>((*found.index)[0]), static_cast<int>((*found.index)[1]));
  return found.site == "log_probs" && found.echoes == 1 &&
         debug.get<tv::act::save_tensor>().saved() == 1;
}

} // namespace
} // namespace digits

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fprintf(stderr, "Usage: digits DIGITS_CSV OUTPUT_FOLDER\n");
    return 2;
  }
  try {
    const digits::dataset data = digits::load(argv[1]);
    std::printf("Learning to read handwritten digits: %zu images to train on, %zu held out.\n"
                "(Data: E. Alpaydin and C. Kaynak, UCI Machine Learning Repository, CC BY 4.0.)\n",
                data.training.size(), data.held_out.size());
    const bool healthy = digits::healthy_run(data, argv[2]);
    if (!digits::buggy_run(data, argv[2]) || !healthy) {
      std::fprintf(stderr, "digits: the runs did not go as described.\n");
      return 1;
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "digits: %s\n", error.what());
    return 2;
  }
}
