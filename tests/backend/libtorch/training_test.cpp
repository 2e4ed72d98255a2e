#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <sstream>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <ATen/autocast_mode.h>
#include <torch/torch.h>

#include <tensorvigil/analyze/gradient_check.hpp>
#include <tensorvigil/backend/libtorch.hpp>

#include "networks.hpp"
#undef CHECK // LibTorch has one too

#include <catch2/catch_test_macros.hpp>

#include "watchers.hpp"

namespace nn = torch::nn;
namespace optim = torch::optim;
using names = std::vector<std::string>;
using torch::Tensor;

namespace {

const names none;

struct examples {
  Tensor images;
  Tensor labels;

  [[nodiscard]] examples draw(std::int64_t count) const {
    const Tensor chosen = torch::randint(labels.size(0), {count});
    return {images.index_select(0, chosen), labels.index_select(0, chosen)};
  }
  [[nodiscard]] examples part(std::int64_t first, std::int64_t count) const {
    return {images.narrow(0, first, count).clone(), labels.narrow(0, first, count).clone()};
  }
};

const examples& fashion() {
  using dataset = torch::data::datasets::MNIST;
  static const dataset files(FASHION_MNIST, dataset::Mode::kTest);
  static const examples all{(files.images() - 0.29) / 0.35, files.targets()};
  return all;
}

examples training_set() {
  return fashion().part(0, 9000);
}

examples held_out() {
  return fashion().part(9000, 1000);
}

double accuracy(auto& model, const examples& data) {
  const torch::NoGradGuard no_grad;
  model.eval();
  const Tensor right = model.forward(data.images).argmax(1).eq(data.labels);
  const auto score = right.to(torch::kDouble).mean().template item<double>();
  model.train();
  return score;
}

struct mlp : nn::Module {
  explicit mlp(int depth) {
    for (int i = 0; i < depth; ++i) {
      layers.emplace_back(register_module("fc" + std::to_string(i + 1),
                                          nn::Linear(i == 0 ? 784 : 48, i + 1 == depth ? 10 : 48)));
    }
  }

  Tensor forward(const Tensor& images) {
    Tensor x = images.flatten(1).to(layers[0]->weight.dtype());
    for (std::size_t i = 0; i + 1 < layers.size(); ++i) {
      x = i == left_out ? x : activation(layers[i](x));
    }
    return layers.back()(x).to(torch::kFloat);
  }

  std::vector<nn::Linear> layers;
  std::function<Tensor(const Tensor&)> activation = torch::relu;
  std::size_t left_out = 99;
};

/// One run of an MLP. A fault changes a setting, or acts before some step.
struct run {
  mlp model{3};
  examples data = training_set();
  examples batch = {};
  double rate = 0.05;
  int steps = 200;
  bool clears = true;
  bool validates = false;
  std::string not_updated = {};
  std::function<Tensor(const Tensor&, const Tensor&)> loss = [](const Tensor& z, const Tensor& y) {
    return torch::cross_entropy_loss(z, y);
  };
  std::function<void(int)> before = [](int /*step*/) {};
  double score = 0;

  explicit run(int depth = 3) : model((torch::manual_seed(3), depth)) {}

  watchers::watcher train() {
    watchers::watcher seen = watchers::training();
    const tv::probe debug = seen.debug;
    std::vector<Tensor> updated;
    for (const auto& each : model.named_parameters()) {
      if (each.key() != not_updated) {
        updated.push_back(each.value());
      }
    }
    optim::SGD optimiser(updated, rate);
    const examples validation = held_out();
    {
      const auto watch = tv::attach(debug, model);
      for (int step = 0; step < steps && !debug.status().stop; ++step) {
        batch = data.draw(64);
        before(step);
        optimiser.param_groups()[0].options().set_lr(rate);
        debug.learning_rate(rate);
        if (clears) {
          model.zero_grad();
        }
        const Tensor value = loss(model.forward(batch.images), batch.labels);
        debug.loss(value.item<double>());
        value.backward();
        optimiser.step();
        if (validates && step % 10 == 0) {
          const torch::NoGradGuard no_grad;
          model.eval();
          debug.validation_loss(
              loss(model.forward(validation.images), validation.labels).item<double>());
          model.train();
        }
        debug.end_step();
      }
    }
    score = accuracy(model, validation);
    return seen;
  }

  Tensor weight(const std::string& name) {
    return model.named_parameters()[name].data();
  }
};

std::string first_alarm(run& faulty) {
  const names all = faulty.train().alarms();
  return all.empty() ? "none" : all.front();
}

/// Weights and every loss, to compare bit for bit.
std::vector<Tensor> train_cnn(tv::probe debug, double& score) {
  torch::manual_seed(1);
  networks::cnn model;
  optim::Adam optimiser(model.parameters(), 2e-3);
  const examples data = training_set();
  const auto watch = tv::attach(debug, model);
  std::vector<Tensor> results = model.parameters();
  for (int step = 0; step < 200; ++step) {
    const examples batch = data.draw(step % 50 == 49 ? 7 : 32);
    optimiser.zero_grad();
    const Tensor loss = torch::cross_entropy_loss(model.forward(batch.images), batch.labels);
    debug.loss(loss.item<double>());
    loss.backward();
    optimiser.step();
    results.push_back(loss.detach());
    score = step % 100 == 99 ? accuracy(model, held_out()) : score;
    debug.end_step();
  }
  return results;
}

struct autocast_to_f16 {
  autocast_to_f16() {
    at::autocast::set_autocast_dtype(at::kCPU, at::kHalf);
    at::autocast::set_autocast_enabled(at::kCPU, true);
  }
  autocast_to_f16(const autocast_to_f16&) = delete;
  autocast_to_f16& operator=(const autocast_to_f16&) = delete;
  ~autocast_to_f16() {
    at::autocast::set_autocast_enabled(at::kCPU, false);
    at::autocast::clear_cache();
  }
};

/// Mixed precision as it is written by hand: a loss scaler, two micro-batches and clipping.
struct mixed_precision {
  mlp model{3};
  optim::Adam optimiser{model.parameters(), 2e-3};
  double scale = 0x1p22;
  double loss_factor = 1;
  int skipped = 0;

  void step(tv::probe debug, const examples& data, int number) {
    optimiser.zero_grad();
    debug.loss_scale(scale);
    for (int micro = 0; micro < 2; ++micro) {
      const examples batch = data.draw(16);
      const Tensor loss = [&] {
        const autocast_to_f16 casting;
        return torch::cross_entropy_loss(model.forward(batch.images), batch.labels);
      }();
      debug.loss(loss.item<double>());
      (loss * (loss_factor * scale / 2)).backward();
    }
    for (const Tensor& each : model.parameters()) {
      each.grad().div_(scale);
    }
    const double norm = nn::utils::clip_grad_norm_(model.parameters(), 2.0);
    const bool overflowed = !std::isfinite(norm);
    debug.clipped(norm > 2);
    if (!overflowed) {
      optimiser.step();
    }
    skipped += overflowed ? 1 : 0;
    scale *= overflowed ? 0.5 : 1;
    scale *= number % 25 == 24 ? 4 : 1;
    debug.end_step({.skipped = overflowed});
  }
};

} // namespace

TEST_CASE("a healthy CNN raises nothing, and trains to the same bits") {
  const auto seen = watchers::training();
  double score = 0;
  const std::vector<Tensor> bare = train_cnn({}, score);
  const std::vector<Tensor> watched = train_cnn(seen.debug, score);
  CHECK(score > 0.78);
  CHECK(seen.alarms() == none);
  CHECK(seen.has_site("norm.relu_", tv::role::activation));
  CHECK(std::ranges::equal(bare, watched,
                           [](const Tensor& a, const Tensor& b) { return a.equal(b); }));
}

TEST_CASE("a healthy transformer with masks and varying lengths raises nothing") {
  torch::manual_seed(1);
  networks::transformer model(16, 32, 2);
  model.places->weight.requires_grad_(false);
  optim::AdamW optimiser(model.parameters(), 3e-3);
  const auto seen = watchers::training();
  const auto watch = tv::attach(seen.debug, model);
  double latest = 0;
  for (int step = 0; step < 150; ++step) {
    const std::int64_t length = 6 + step % 5;
    const Tensor ids = (torch::randint(16, {1, 8}) + torch::arange(length).unsqueeze(1)) % 16;
    const Tensor padding = torch::arange(length).ge(torch::randint(3, length + 1, {8, 1}));
    optimiser.zero_grad();
    const Tensor loss = torch::cross_entropy_loss(model.forward(ids, padding).flatten(0, 1),
                                                  (ids.flatten() + 1) % 16);
    seen.debug.loss(latest = loss.item<double>());
    loss.backward();
    optimiser.step();
    seen.debug.end_step();
  }
  CHECK(latest < 0.2);
  CHECK(seen.alarms() == none);
}

TEST_CASE(
    "autocast, a loss scaler, accumulation, clipping, evaluation and resuming raise nothing") {
  torch::manual_seed(1);
  const examples data = training_set();
  const auto seen = watchers::training();
  std::stringstream weights;
  std::stringstream moments;
  double scale = 0;
  for (const int first : {0, 80}) {
    mixed_precision job;
    const std::shared_ptr<nn::Module> borrowed(&job.model, [](nn::Module* /*model*/) {});
    if (first != 0) {
      std::vector<Tensor> saved;
      torch::load(saved, weights);
      for (std::size_t i = 0; i < saved.size(); ++i) {
        job.model.parameters()[i].data().copy_(saved[i]);
      }
      torch::load(job.optimiser, moments);
      job.scale = scale;
      seen.debug.set_step(80);
    }
    const auto watch = tv::attach(seen.debug, borrowed);
    double score = 0;
    for (int step = first; step < first + 80; ++step) {
      job.step(seen.debug, data, step);
      score = step % 20 == 19 ? accuracy(job.model, held_out()) : score;
    }
    torch::save(job.model.parameters(), weights);
    torch::save(job.optimiser, moments);
    scale = job.scale;
    CHECK(job.skipped >= 3);
    CHECK(score > 0.68);
  }
  CHECK(seen.alarms() == none);
}

TEST_CASE("the MLP of the faults is healthy without them") {
  run healthy;
  healthy.validates = true;
  CHECK(healthy.train().alarms() == none);
  CHECK(healthy.score > 0.72);
}

TEST_CASE("a ReLU in the loss, and a teacher that gets no gradient, raise nothing") {
  run healthy;
  healthy.steps = 80;
  const auto teacher = healthy.model.register_module("teacher", nn::Linear(10, 10));
  healthy.loss = [&](const Tensor& z, const Tensor& y) {
    const Tensor loss = torch::cross_entropy_loss(z, y) + torch::relu(z - 1000).sum();
    const torch::NoGradGuard no_grad;
    nn::Linear(teacher)->forward(z);
    return loss;
  };
  CHECK(healthy.train().alarms() == none);
}

TEST_CASE("T1: a NaN pixel") {
  run faulty;
  faulty.before = [&](int step) { faulty.batch.images[3][0][1][2] = step == 20 ? NAN : 0; };
  const tv::finding found = faulty.train().first_alarm();
  CHECK(found.site == "fc1.addmm.input");
  CHECK(found.step == 20);
  CHECK(found.index == tv::axes{3, 30});
}

TEST_CASE("T2: the log of a softmax") {
  run faulty;
  faulty.weight("fc3.weight").mul_(2000);
  faulty.loss = [](const Tensor& z, const Tensor& y) {
    return torch::nll_loss(z.softmax(1).log(), y);
  };
  CHECK(first_alarm(faulty) == "non_finite activation fc3.log");
}

TEST_CASE("T3: a learning rate that is too high") {
  run faulty;
  faulty.before = [&](int step) { faulty.rate = step < 60 ? 0.05 : 5; };
  const tv::finding found = faulty.train().first_alarm();
  CHECK(tv::matches("exploding_gradient|divergence", found.kind));
  CHECK(faulty.score < 0.3);
}

TEST_CASE("T4: fourteen sigmoid layers") {
  run faulty(14);
  faulty.model.activation = torch::sigmoid;
  faulty.steps = 40;
  CHECK(faulty.train().first_alarm().kind == "vanishing_gradient");
  CHECK(faulty.score < 0.3);
}

TEST_CASE("T5: most of a ReLU layer dies") {
  run faulty;
  faulty.before = [&](int step) {
    faulty.weight("fc2.bias").narrow(0, 0, 44).sub_(step == 60 ? 50 : 0);
  };
  CHECK(first_alarm(faulty) == "dead_units activation fc2.relu");
}

TEST_CASE("T6: raw pixels into tanh") {
  run faulty;
  faulty.model.activation = torch::tanh;
  faulty.data.images.mul_(0.35).add_(0.29).mul_(255);
  CHECK(first_alarm(faulty) == "saturated_units activation fc1.tanh");
}

TEST_CASE("T7: a layer that is no longer used") {
  run faulty;
  faulty.model.left_out = 1;
  CHECK(first_alarm(faulty) == "missing_gradient parameter fc2.weight");
}

TEST_CASE("T8: a weight that the optimiser lacks") {
  run faulty;
  faulty.not_updated = "fc2.weight";
  faulty.before = [&](int /*step*/) { faulty.model.eval(); }; // as when batch norm is frozen
  CHECK(first_alarm(faulty) == "stuck_parameter parameter fc2.weight");
}

TEST_CASE("T9: gradients that are never cleared") {
  run faulty;
  faulty.clears = false;
  faulty.rate = 0.01;
  CHECK(faulty.train().first_alarm().kind == "accumulating_gradient");
}

TEST_CASE("T10: two layers that start with equal weights") {
  run faulty;
  for (const char* name : {"fc1.weight", "fc1.bias", "fc2.weight"}) {
    faulty.weight(name).fill_(0.01);
  }
  CHECK(first_alarm(faulty) == "duplicate_units activation fc1.relu");
}

TEST_CASE("T11: one corrupt batch") {
  run faulty;
  faulty.before = [&](int step) { faulty.batch.labels.add_(step == 150 ? 5 : 0).remainder_(10); };
  const tv::finding found = faulty.train().first_alarm();
  CHECK(found.kind == "loss_spike");
  CHECK(found.step == 150);
}

TEST_CASE("T12: a tiny training set") {
  run faulty;
  faulty.data = fashion().part(0, 60);
  faulty.validates = true;
  faulty.rate = 0.1;
  faulty.steps = 400;
  CHECK(faulty.train().first_alarm().kind == "overfitting");
}

TEST_CASE("T13: bf16 weights whose updates are lost") {
  run faulty;
  faulty.model.to(torch::kBFloat16);
  faulty.rate = 1e-6;
  faulty.steps = 70;
  CHECK(faulty.train().first_alarm().kind == "lost_updates");
}

TEST_CASE("T14: a layer whose dtype changes") {
  run faulty;
  faulty.steps = 30;
  faulty.before = [&](int step) { faulty.model.to(step < 20 ? torch::kFloat : torch::kDouble); };
  CHECK(first_alarm(faulty) == "shape_conflict activation fc1.relu");
}

TEST_CASE("T16: a loss scaler that keeps falling") {
  torch::manual_seed(1);
  mixed_precision job;
  job.scale = 1024;
  job.loss_factor = 1e30;
  const examples data = training_set();
  const auto seen = watchers::training();
  const auto watch = tv::attach(seen.debug, job.model);
  for (int step = 0; step < 24; ++step) {
    job.step(seen.debug, data, step);
  }
  CHECK(job.scale < 1);
  CHECK(seen.first_alarm().kind == "loss_scaler");
}

namespace {

/// x tanh(x), whose backward pass may forget that the tanh depends on x too.
struct gated : torch::autograd::Function<gated> {
  using context = torch::autograd::AutogradContext;
  using tensors = torch::autograd::variable_list;

  static Tensor forward(context* saved, const Tensor& x, bool correct) {
    const Tensor gate = x.tanh();
    saved->save_for_backward({correct ? gate + x * (1 - gate * gate) : gate});
    return x * gate;
  }
  static tensors backward(context* saved, const tensors& incoming) {
    return {incoming[0] * saved->get_saved_variables()[0], Tensor()};
  }
};

} // namespace

TEST_CASE("T15: a custom function with a wrong backward pass, and its healthy twin") {
  for (const bool correct : {false, true}) {
    torch::manual_seed(1);
    const examples batch = fashion().part(0, 8);
    nn::Linear first(784, 12);
    nn::Linear second(12, 10);
    const auto loss = [&] {
      const Tensor hidden = gated::apply(first(batch.images.flatten(1)), correct);
      return torch::cross_entropy_loss(second(hidden), batch.labels);
    };
    loss().backward();

    tv::gradient_check<tv::backend::libtorch> check;
    check.add("first.weight", first->weight, first->weight.grad());
    check.add("second.weight", second->weight, second->weight.grad());
    const Tensor before = first->weight.clone();
    const torch::NoGradGuard forward_only;
    const auto result = check.run([&] { return loss().item<double>(); });

    INFO(result.to_analysis().headline);
    CHECK(result.parameters.at(0).status ==
          (correct ? tv::check_status::passed : tv::check_status::failed));
    CHECK(result.parameters.at(1).status == tv::check_status::passed);
    CHECK(first->weight.equal(before));
  }
}

namespace {

/// Runs a program under the lint, and gives its findings as "kind site".
names linted(const nn::Module& model, const std::function<void(const tv::probe&)>& program) {
  const auto seen = watchers::linting();
  {
    const auto watch = tv::attach(seen.debug, model);
    program(seen.debug);
  }
  names all;
  for (const tv::finding& found : seen.snapshot().findings) {
    UNSCOPED_INFO(describe(found));
    all.push_back(found.kind + " " + found.site);
  }
  return all;
}

/// Of two steps of an MLP with this loss of its logits and the labels.
names linted_loss(const std::function<Tensor(const Tensor&, const Tensor&)>& loss) {
  torch::manual_seed(1);
  mlp model(2);
  const examples batch = fashion().part(0, 16);
  return linted(model, [&](const tv::probe& debug) {
    for (int step = 0; step < 2; ++step) {
      loss(model.forward(batch.images), batch.labels).backward();
      debug.end_step();
    }
  });
}

} // namespace

TEST_CASE("lint: log after softmax") {
  CHECK(linted_loss([](const Tensor& z, const Tensor& y) {
          return -z.softmax(1)
                      .t()
                      .contiguous()
                      .to(torch::kDouble)
                      .gather(0, y.unsqueeze(0))
                      .log()
                      .mean();
        }) == names{"log_after_softmax fc2.log"});
  CHECK(linted_loss([](const Tensor& z, const Tensor& y) {
          return -z.log_softmax(1)
                      .t()
                      .contiguous()
                      .to(torch::kDouble)
                      .gather(0, y.unsqueeze(0))
                      .mean();
        }) == none);
}

TEST_CASE("lint: softmax twice") {
  CHECK(linted_loss([](const Tensor& z, const Tensor& y) {
          return nn::functional::cross_entropy(z.softmax(1), y);
        }) == names{"softmax_twice fc2.cross_entropy_loss"});
  CHECK(linted_loss([](const Tensor& z, const Tensor& /*y*/) {
          return z.softmax(1).clone().softmax(1).square().sum();
        }) == names{"softmax_twice fc2.softmax#2"});
  CHECK(linted_loss([](const Tensor& z, const Tensor& y) {
          const Tensor soft_targets = (2 * z).detach().softmax(1);
          return nn::functional::cross_entropy(z, y) +
                 nn::functional::cross_entropy(z, soft_targets);
        }) == none);
}

TEST_CASE("lint: exp near overflow") {
  CHECK(linted_loss([](const Tensor& z, const Tensor& /*y*/) {
          return (z + 82).exp().sum(1).log().mean();
        }) == names{"exp_near_overflow fc2.exp"});
  CHECK(linted_loss([](const Tensor& z, const Tensor& /*y*/) {
          const Tensor top = (z + 82).amax(1, true);
          return ((z + 82 - top).exp().sum(1, true).log() + top).mean();
        }) == none);
}

TEST_CASE("lint: a divisor near zero") {
  for (const double epsilon : {0.0, 1e-5}) {
    const names found = linted_loss([&](const Tensor& z, const Tensor& /*y*/) {
      const Tensor gate = (z - 25).sigmoid().mean(1, true);
      return (z / (gate + epsilon)).mean();
    });
    CHECK(found == (epsilon == 0 ? names{"near_zero_divisor fc2.div"} : none));
  }
  CHECK(linted_loss([](const Tensor& z, const Tensor& /*y*/) {
          return nn::functional::normalize((z - 25).relu()).sum(); // 0 / 1e-12
        }) == none);
}

TEST_CASE("lint: a cast round trip") {
  CHECK(linted_loss([](const Tensor& z, const Tensor& y) {
          return torch::cross_entropy_loss(z.to(torch::kHalf).view({-1, 10}).to(torch::kFloat), y);
        }) == names{"cast_round_trip fc2.to#3"});
  CHECK(linted_loss([](const Tensor& z, const Tensor& y) {
          return torch::cross_entropy_loss(z.to(torch::kHalf).tanh().to(torch::kFloat), y);
        }) == none);
}

TEST_CASE("lint: an accidental broadcast") {
  for (const bool keeps_axis : {true, false}) {
    const auto expected = [&](const char* found) { return keeps_axis ? names{found} : none; };
    CHECK(linted_loss([&](const Tensor& z, const Tensor& y) {
            return nn::functional::mse_loss(z.sum(1, keeps_axis), y.to(torch::kFloat));
          }) == expected("accidental_broadcast fc2.mse_loss"));
    CHECK(linted_loss([&](const Tensor& z, const Tensor& y) {
            return (z.sum(1, keeps_axis) - y).square().mean();
          }) == expected("accidental_broadcast fc2.sub"));
  }
  CHECK(linted_loss([](const Tensor& z, const Tensor& y) {
          return (z.sum(1).unsqueeze(1) * y).mean(); // an outer product
        }) == none);
}

TEST_CASE("lint: dropout and graph recording during inference") {
  networks::cnn model;
  const Tensor images = fashion().part(0, 4).images;
  const auto serve = [&](bool calls_eval, bool records, bool says_phase) {
    model.train(!calls_eval);
    return linted(model, [&](const tv::probe& debug) {
      const torch::AutoGradMode mode(records);
      debug.phase(says_phase ? tv::phase::inference : tv::phase::training);
      for (int step = 0; step < (says_phase ? 1 : 3); ++step) {
        model.forward(images);
        debug.end_step();
      }
    });
  };
  for (const bool says_phase : {false, true}) {
    CAPTURE(says_phase);
    CHECK(serve(false, false, says_phase) == names{"dropout_in_inference fc1.dropout"});
    CHECK(serve(true, true, says_phase) == names{"graph_in_inference conv1.conv2d"});
    CHECK(serve(true, false, says_phase) == none);
  }
}

TEST_CASE("lint: the stock networks break no rule, in training or in evaluation") {
  const auto train = [](auto& model, const Tensor& input, const Tensor& labels) {
    return linted(model, [&](const tv::probe& debug) {
      optim::Adam optimiser(model.parameters());
      for (int step = 0; step < 10; ++step) {
        const bool learns = step < 4 || step > 7;
        const torch::AutoGradMode mode(learns);
        model.train(learns);
        const Tensor loss =
            nn::functional::cross_entropy(model.forward(input).flatten(0, -2), labels);
        if (learns) {
          optimiser.zero_grad();
          loss.backward();
          optimiser.step();
        }
        debug.end_step();
      }
    });
  };
  const examples batch = fashion().part(0, 8);
  networks::cnn images;
  CHECK(train(images, batch.images, batch.labels) == none);

  // The lengths are equal, so that any broadcast might be taken for a mistake.
  const Tensor ids = torch::randint(16, {16, 16});
  networks::transformer words(16, 16, 2);
  CHECK(train(words, ids, ids.roll(-1, 0).flatten()) == none);
}

namespace {

tv::graph_result graph_of(nn::Module& model, const std::function<void()>& step) {
  const watchers::watcher seen = watchers::graphing();
  const auto watch = tv::attach(seen.debug, model);
  step();
  seen.debug.end_step();
  return seen.graph();
}

tv::graph_result graph_of(const std::function<void()>& step) {
  nn::Module empty;
  return graph_of(empty, step);
}

names types_of(const tv::graph_result& graph, const std::vector<std::size_t>& ops) {
  names types(ops.size());
  std::ranges::transform(ops, types.begin(), [&](std::size_t op) { return graph.ops[op].type; });
  return types;
}

Tensor weights(at::IntArrayRef shape) {
  return torch::randn(shape, torch::requires_grad());
}

} // namespace

TEST_CASE("graph: FLOPs are those of PyTorch's FlopCounterMode") {
  using figures = std::pair<double, double>;
  const auto count = [](const std::function<Tensor()>& network) {
    figures flops;
    for (const tv::graph_op& op : graph_of([&] { network().sum().backward(); }).ops) {
      (op.backward ? flops.second : flops.first) += op.is_product ? op.flops.value() : 0;
    }
    return flops;
  };
  networks::cnn cnn;
  networks::transformer transformer(50, 32, 2);
  const auto grouped = [](const Tensor& kernel) {
    return torch::conv2d(weights({2, 8, 9, 9}), kernel, {}, 2, at::IntArrayRef{0}, 1, 4);
  };

  // Forward and backward, from benchmarks/flop_reference.py with PyTorch 2.13.
  CHECK(count([&] { return cnn.forward(torch::randn({4, 1, 28, 28})); }) ==
        figures(6068736, 11358720));
  CHECK(count([&] { return transformer.forward(torch::randint(50, {12, 3})); }) ==
        figures(1995264, 3990528));
  CHECK(count([&] { return grouped(torch::randn({12, 2, 3, 3})); }) == figures(13824, 13824));
  CHECK(count([] {
          return torch::conv_transpose1d(weights({2, 6, 7}), weights({6, 5, 4}), {}, 2);
        }) == figures(3360, 6720));
  CHECK(count([] {
          return torch::scaled_dot_product_attention(weights({2, 3, 5, 8}), weights({2, 3, 7, 8}),
                                                     weights({2, 3, 7, 8}));
        }) == figures(6720, 16800));

  // Each gradient has the forward pass's products. PyTorch counts the kernel's once for each group.
  CHECK(count([&] { return grouped(weights({12, 2, 3, 3})); }) == figures(13824, 2 * 13824));
}

TEST_CASE("graph: memory is held as long as LibTorch holds it") {
  const auto memory = [](bool learns) {
    const Tensor x = torch::rand({1000}).requires_grad_(learns);
    const tv::graph_result graph = graph_of([&] {
      Tensor y = x;
      for (int layer = 0; layer < 5; ++layer) {
        y = y.view({10, 100}).neg().relu_(); // which saves its result for the backward pass
      }
    });
    return graph.memory.value();
  };
  CHECK(memory(false).peak_bytes == 8000);
  CHECK(memory(false).other_bytes == 4000);
  CHECK(memory(true).peak_bytes == 20000);
  CHECK(memory(true).weight_bytes == 4000);
}

TEST_CASE("graph: stock models waste nothing that is worth a finding") {
  const auto train = [](auto& model, const Tensor& batch) {
    optim::AdamW optimiser(model.parameters());
    const tv::graph_result graph = graph_of(model, [&] {
      for (int part = 0; part < 2; ++part) {
        model.forward(batch).square().mean().backward();
      }
      nn::utils::clip_grad_norm_(model.parameters(), 1);
      optimiser.step();
      model.eval();
      const torch::NoGradGuard no_grad;
      CHECK(std::isfinite(*model.forward(batch).template data_ptr<float>()));
    });
    INFO(graph.to_analysis().headline);
    CHECK(graph.duplicates.empty());
    CHECK(graph.to_analysis().findings.empty());
    return types_of(graph, graph.unused);
  };
  networks::cnn cnn;
  CHECK(train(cnn, torch::randn({4, 1, 28, 28})) == none);
  // LibTorch's encoder layer averages the weights of its heads, and drops the result.
  networks::transformer transformer(50, 32, 1);
  CHECK(train(transformer, torch::randint(50, {12, 3})) ==
        names{"sum", "div", "sum", "div", "sum", "div"});
}

TEST_CASE("graph: seeded waste is found, and a fault is traced through a sum of gradients") {
  const Tensor w = weights({8, 8});
  const tv::graph_result wasteful = graph_of([&] {
    const Tensor h = w.tanh();
    std::ignore = h.exp().sum();
    (h.mm(w) + h.mm(w) + h.t().mm(w)).sum().backward();
  });
  CHECK(types_of(wasteful, wasteful.unused) == names{"exp", "sum"});
  REQUIRE(wasteful.duplicates.size() == 1);
  CHECK(wasteful.ops[wasteful.duplicates[0].op].type == "mm");

  const tv::graph_result faulty = graph_of([&] {
    const Tensor root = (w * 0).sqrt();
    (root.sin() + root.exp()).sum().backward();
  });
  const auto& fault = faulty.fault.value();
  CHECK(faulty.ops[fault.op].type == "SqrtBackward0");
  CHECK(std::ranges::is_permutation(types_of(faulty, faulty.ops[fault.op].inputs),
                                    names{"ExpBackward0", "SinBackward0"}));
  CHECK(types_of(faulty, fault.path).at(0) == "mul");
}
