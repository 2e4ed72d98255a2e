// Faults that leave every number finite and plausible, so that only a check can show them.

#include <memory>

#include <tensorvigil/analyze/gradient_check.hpp>
#include <tensorvigil/analyze/sanitizer.hpp>

#include "scenarios/experiment.hpp"

namespace faults {
namespace {

enum class backward_pass { correct, drops_a_term, averages };

/// x sigmoid(beta x), with a learned beta for each unit.
class swish_layer final : public layer {
public:
  swish_layer(std::size_t width, backward_pass written)
      : layer("swish"), beta_("swish.beta", zeros({width})), written_(written) {
    std::ranges::fill(values(beta_.value), 1.0F);
  }

  tensor backward(const tensor& gradient, const pass& /*context*/) override {
    const auto rows =
        static_cast<float>(written_ == backward_pass::averages ? input_.shape()[0] : 1);
    tensor out = gradient;
    for (std::size_t i = 0; i < out.size(); ++i) {
      const std::size_t unit = i % beta_.value.size();
      const float x = input_.flat(i);
      const float open = gate(i);
      const float through_gate = gradient.flat(i) * x * open * (1 - open);
      beta_.gradient.flat(unit) += through_gate * x / rows;
      out.flat(i) *= open;
      if (written_ != backward_pass::drops_a_term) {
        out.flat(i) += through_gate * beta_.value.flat(unit);
      }
    }
    beta_.has_gradient = true;
    return out;
  }

  void collect(std::vector<parameter*>& all) override {
    all.push_back(&beta_);
  }

private:
  tensor forward(const tensor& input, pass& /*context*/) override {
    tensor out = input_ = input;
    for (std::size_t i = 0; i < out.size(); ++i) {
      out.flat(i) *= gate(i);
    }
    return out;
  }

  [[nodiscard]] float gate(std::size_t i) const {
    return 1 / (1 + std::exp(-beta_.value.flat(i % beta_.value.size()) * input_.flat(i)));
  }

  parameter beta_;
  backward_pass written_;
  tensor input_;
};

model swish_mlp(std::size_t width, random_source& random, backward_pass written) {
  network net;
  net.add(linear("fc1", side * side, width, 2, random));
  net.add(std::make_unique<swish_layer>(width, written));
  net.add(linear("head", width, classes, 1, random));
  return {std::move(net)};
}

/// Leaves the gradients of a small batch in the parameters.
batch differentiate(experiment& run) {
  run.loop.batch_size = 4;
  batch images = run.loop.next_batch();
  for (parameter* each : run.loop.net.parameters()) {
    std::ranges::fill(values(each->gradient), 0.0F);
  }
  pass unwatched;
  run.loop.forward(images, unwatched);
  run.loop.backward(unwatched);
  return images;
}

tv::gradient_check_result check_gradients_of(experiment& run, const setup& given) {
  const batch images = differentiate(run);
  tv::gradient_check check;
  for (parameter* each : run.loop.net.parameters()) {
    check.add(each->name, tv::mutable_view(each->value.data(), each->value.shape()),
              view_of(each->gradient));
  }
  pass unwatched;
  auto result =
      check.run([&] { return run.loop.forward(images, unwatched); }, {.seed = given.seed});
  given.probe.record(result);
  return result;
}

/// How far a parameter's gradient is from that of a correct network with the same weights.
double error_of(const setup& given, backward_pass written, const char* name) {
  const setup unwatched{given.data, given.seed, given.width};
  experiment tested(unwatched, sgd(), swish_mlp, written);
  experiment correct(unwatched, sgd(), swish_mlp, backward_pass::correct);
  differentiate(tested);
  differentiate(correct);
  const tensor& truth = correct.loop.net.parameter_named(name).gradient;
  return distance(tested.loop.net.parameter_named(name).gradient, truth) / norm(truth);
}

auto hand_written(backward_pass written) {
  return [=](const setup& given) {
    experiment run(given, adam(), swish_mlp, written);
    run.learn(lead_in, 0.7);
    const tv::gradient_check_result result = check_gradients_of(run, given);
    if (written == backward_pass::drops_a_term) {
      run.truth.require("error", error_of(given, written, "fc1.weight"), 0.05, 1);
      run.truth.expected = {lead_in, {"wrong_gradient"}, run.parameter_names("fc1")};
    } else if (written == backward_pass::averages) {
      run.truth.require("error", error_of(given, written, "swish.beta"), 0.74, 0.76);
      run.truth.expected = {
          lead_in, {"wrong_gradient"}, {"swish.beta"}, [](const tv::finding& found) {
            return std::abs(found.measured("factor").value_or(0) - 0.25) < 0.01;
          }};
    } else {
      run.truth.require("passes", result.passed());
    }
    return run.truth;
  };
}

auto correct_layers(architecture build) {
  return [=](const setup& given) {
    experiment run(given, adam(), build);
    run.learn(20, 0);
    const auto judged = [](const tv::parameter_check& each) {
      return each.status != tv::check_status::inconclusive;
    };
    run.truth.require("judged", share_of(check_gradients_of(run, given).parameters, judged), 0.75,
                      1);
    return run.truth;
  };
}

/// A ReLU, unrolled by two.
void rectify(const float* in, float* out, std::size_t count, bool has_remainder_loop) {
  std::size_t i = 0;
  for (; i + 2 <= count; i += 2) {
    out[i] = std::max(in[i], 0.0F);
    out[i + 1] = std::max(in[i + 1], 0.0F);
  }
  for (; has_remainder_loop && i < count; ++i) {
    out[i] = std::max(in[i], 0.0F);
  }
}

/// The buffer is reused, so a missed element holds a plausible value from the request before.
auto odd_sized_output(bool has_remainder_loop) {
  return [=](const setup& given) {
    random_source random(given.seed);
    const std::size_t rows = 1 + 2 * random.below(4);
    const std::size_t columns = given.width + 1;
    tensor in = uniform({rows, columns}, 1, random);
    tensor out = uniform({rows, columns}, 1, random);
    tv::sanitizer check;
    check.input("in", tv::mutable_view(in.data(), in.shape()));
    check.output("out", tv::mutable_view(out.data(), out.shape()));
    const auto kernel = [&] { rectify(in.data(), out.data(), in.size(), has_remainder_loop); };
    given.probe.record(check.run(kernel));
    given.probe.activation("out", view_of(out));

    outcome truth;
    const std::size_t last = in.size() - 1;
    truth.require("finite", all_finite(out));
    truth.require("last_element",
                  (out.flat(last) == std::max(in.flat(last), 0.0F)) == has_remainder_loop);
    if (!has_remainder_loop) {
      truth.expected = {0, {"unwritten"}, {"out"}, [=](const tv::finding& found) {
                          return found.index == tv::axes(rows - 1, columns - 1) &&
                                 found.measured("count") == 1;
                        }};
    }
    return truth;
  };
}

} // namespace

std::vector<scenario> checks() {
  return {
      {"T15", "A swish's backward pass drops a term", hand_written(backward_pass::drops_a_term)},
      {"T15", "A gradient is averaged over the batch twice", hand_written(backward_pass::averages)},
      {"T15", "Healthy twin: a correct swish", hand_written(backward_pass::correct)},
      {"T15", "Healthy twin: ReLU and batch norm", correct_layers(batch_norm_mlp)},
      {"T15", "Healthy twin: convolutions", correct_layers(cnn)},
      {"T15", "Healthy twin: attention", correct_layers(encoder)},
      {"I6", "An unrolled kernel has no remainder loop", odd_sized_output(false)},
      {"I6", "Healthy twin: with the remainder loop", odd_sized_output(true)}};
}

} // namespace faults
