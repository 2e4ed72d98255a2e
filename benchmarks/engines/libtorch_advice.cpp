// Checks two analyses on real networks in LibTorch: ResNet-18's size and receptive field, and
// whether following training_advice improves a run on the digits. Usage: libtorch_advice FILE

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <fstream>
#include <string>
#include <vector>

#include <torch/csrc/autograd/autograd.h>
#include <torch/nn/module.h>
#include <torch/types.h>
#include <torch/utils.h>

#include <tensorvigil/analyze/architecture_analysis.hpp>
#include <tensorvigil/analyze/loss_landscape.hpp>
#include <tensorvigil/analyze/training_advice.hpp>
#include <tensorvigil/backend/libtorch.hpp>
#include <tensorvigil/pipeline/pipeline.hpp>

namespace {

namespace tv = tensorvigil;
using torch::Tensor;
using debugger =
    tv::pipeline<tv::backend::libtorch, tv::architecture_analysis, tv::training_advice>;

/// Each layer's parameters are made when the first pass reaches it.
struct resnet18 : torch::nn::Module {
  Tensor parameter(const std::string& name, at::IntArrayRef shape) {
    const auto known = named_parameters();
    return known.contains(name) ? known[name] : register_parameter(name, torch::randn(shape));
  }

  Tensor unit(const Tensor& x, std::int64_t width, std::int64_t kernel, std::int64_t stride) {
    const std::string id = std::to_string(units++);
    const Tensor weight = parameter("conv" + id, {width, x.size(1), kernel, kernel});
    return torch::batch_norm(torch::conv2d(x, weight, Tensor(), stride, kernel / 2),
                             parameter("gain" + id, {width}), parameter("bias" + id, {width}), {},
                             {}, true, 0.1, 1e-5, false);
  }

  Tensor forward(const Tensor& image) {
    units = 0;
    Tensor x = torch::max_pool2d(unit(image, 64, 7, 2).relu_(), 3, 2, 1);
    for (const std::int64_t width : {64, 64, 128, 128, 256, 256, 512, 512}) {
      const std::int64_t stride = width == x.size(1) ? 1 : 2;
      Tensor branch = unit(unit(x, width, 3, stride).relu_(), width, 3, 1);
      x = branch.add_(stride == 1 ? x : unit(x, width, 1, 2)).relu_();
    }
    x = torch::adaptive_avg_pool2d(x, {1, 1}).flatten(1);
    return torch::linear(x, parameter("fc", {1000, 512}), parameter("fc_bias", {1000}));
  }

  int units = 0;
};

bool check_resnet18() {
  resnet18 model;
  const Tensor image = torch::randn({2, 3, 32, 32});
  model.forward(image);
  debugger debug;
  const auto watch = tv::attach(debug, model);
  model.forward(image).sum().backward();
  debug.end_step();
  const tv::architecture_result found = debug.get<tv::architecture_analysis>().result();
  const tv::analysis worded = found.to_analysis();
  std::puts(worded.headline.c_str());
  for (const std::string& note : worded.notes) {
    std::puts(note.c_str());
  }
  return found.total.value_or(tv::module_size{}).parameters == 11'689'512 &&
         found.field().value_or(tv::receptive_field{}).size == tv::axes{435, 435};
}

using rates = std::array<double, 2>;

/// 64 pixels, 32 ReLUs and 10 classes, trained by SGD on the first 1500 images.
struct classifier : torch::nn::Module {
  classifier(const Tensor& digits, std::uint64_t seed)
      : pixels(digits.narrow(1, 0, 64) / 16), labels(digits.select(1, 64).to(torch::kLong)) {
    torch::manual_seed(seed);
    weights = {register_parameter("fc1", torch::randn({32, 64}) * 0.18),
               register_parameter("fc2", torch::randn({10, 32}) * 0.25)};
  }

  [[nodiscard]] Tensor loss(const Tensor& rows) const {
    const Tensor hidden = torch::linear(pixels.index_select(0, rows), weights[0]).relu();
    return torch::cross_entropy_loss(torch::linear(hidden, weights[1]),
                                     labels.index_select(0, rows));
  }

  void step(const rates& rate) {
    zero_grad();
    for (int micro_batch = 0; micro_batch < 2; ++micro_batch) {
      (loss(torch::randint(1500, {16}, torch::kLong)) / 2).backward();
    }
    const torch::NoGradGuard no_grad;
    weights[0].sub_(weights[0].grad(), rate[0]);
    weights[1].sub_(weights[1].grad(), rate[1]);
  }

  /// On the images that are held out.
  double loss_after(int steps, const rates& rate) {
    for (int i = 0; i < steps; ++i) {
      step(rate);
    }
    return loss(torch::arange(1500, pixels.size(0))).item<double>();
  }

  Tensor pixels;
  Tensor labels;
  std::array<Tensor, 2> weights;
};

rates advised(const Tensor& digits, std::uint64_t seed, const rates& rate) {
  classifier model(digits, seed);
  debugger debug;
  const auto watch = tv::attach(debug, model);
  for (int i = 0; i < 40; ++i) {
    model.step(rate);
    debug.end_step();
  }
  const tv::advice_result advice = debug.get<tv::training_advice>().result();
  return {rate[0] * advice.find("fc1")->rate_factor.value_or(1),
          rate[1] * advice.find("fc2")->rate_factor.value_or(1)};
}

bool check_advice(const Tensor& digits) {
  bool helped = true;
  for (const rates& rate : {rates{1e-4, 1e-4}, rates{1e-4, 0.05}, rates{3, 3}, rates{0.05, 0.05}}) {
    for (std::uint64_t seed = 0; seed < 20; ++seed) {
      const rates better = advised(digits, seed, rate);
      const double before = classifier(digits, seed).loss_after(500, rate);
      const double after = classifier(digits, seed).loss_after(500, better);
      std::printf("rates %g, %g -> %.2g, %.2g: loss %.3f -> %.3f\n", rate[0], rate[1], better[0],
                  better[1], before, after);
      // A rate of 3 can kill the network before its updates show anything.
      const bool silent = better == rate;
      helped = helped && (rate[0] == 0.05 ? silent : after < before || (silent && rate[0] == 3));
    }
  }
  return helped;
}

/// Against power iteration on autograd's exact products with the Hessian.
bool check_sharpness(const Tensor& digits) {
  classifier model(digits, 0);
  model.loss_after(500, {0.05, 0.05});
  const Tensor rows = torch::arange(1500);
  const std::vector<Tensor> weights = model.parameters();
  const auto slopes_of = [&](const Tensor& value, bool with_graph) {
    const auto parts = torch::autograd::grad({value}, weights, {}, true, with_graph);
    return torch::cat({parts[0].flatten(), parts[1].flatten()});
  };
  const Tensor slopes = slopes_of(model.loss(rows), true);
  Tensor direction = torch::randn_like(slopes);
  for (int i = 0; i < 300; ++i) {
    direction = slopes_of(slopes.dot(direction / direction.norm()), false);
  }
  const auto exact = direction.norm().item<double>();

  tv::loss_landscape<tv::backend::libtorch> around;
  around.add("fc1", model.weights[0]).add("fc2", model.weights[1]);
  const tv::landscape_result found =
      around.run([&] { return model.loss(rows).item<double>(); },
                 [&] {
                   const Tensor all = slopes_of(model.loss(rows), false);
                   return tv::model_values(tv::view(all.data_ptr<float>(), {all.numel()}));
                 });
  std::printf("%s\nBy autograd, the sharpness is %.4g.\n", found.to_analysis().headline.c_str(),
              exact);
  return std::abs(found.sharpness.value_or(0) - exact) < 0.1 * exact;
}

} // namespace

int main(int argc, char** argv) {
  std::ifstream file(argc == 2 ? argv[1] : "");
  std::vector<float> values;
  for (float value = 0; file >> value; file.ignore()) {
    values.push_back(value);
  }
  if (values.size() != std::size_t{1797} * 65) {
    std::fputs("Give the path of examples/digits/digits.csv.\n", stderr);
    return 2;
  }
  const Tensor digits = torch::from_blob(values.data(), {1797, 65});
  const bool described = check_resnet18();
  const bool helped = check_advice(digits);
  return check_sharpness(digits) && described && helped ? 0 : 1;
}
