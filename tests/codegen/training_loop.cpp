// One function three ways: with no probes, with probes that are off, and with probes that are on.

#include <cstddef>

#ifndef PROBED
#define PROBED 1
#endif
#ifndef ENABLED
#define ENABLED 0
#endif

#if PROBED
#include <string_view>
#include <type_traits>

#include <tensorvigil/tensorvigil.hpp>

namespace tv = tensorvigil;

constexpr bool enabled = ENABLED != 0;

using debugger = tv::pipeline<
    tv::backend::raw, tv::when<enabled, tv::preset::guard>,
    tv::when<false, tv::preset::everything,
             tv::on<tv::detect::non_finite, tv::act::save_tensor, tv::act::stop_execution>>>;

static_assert(std::is_empty_v<debugger> != enabled);
static_assert(std::is_empty_v<debugger::scope_type> != enabled);
#endif

// NOLINTBEGIN(misc-use-internal-linkage): the compiler must emit `train` and its calls

// These are defined nowhere, so a call to one cannot be optimised away.
float forward(const float* weights, float* hidden, std::size_t size);
void backward(float* weights, float* gradient, float rate);
const float* copy_to_host();
void host_log(const char* text, std::size_t size);

int train(float* weights, float* hidden, float* gradient, std::size_t size, int steps, float rate) {
#if PROBED
  debugger debug{tv::act::save_tensor{"incidents"}, tv::detect::exploding_gradient{.factor = 10},
                 tv::limits{.max_sites = 64}, tv::act::log_warning{"See the runbook."},
                 tv::log_sink([](tv::severity /*level*/, std::string_view message) {
                   host_log(message.data(), message.size());
                 })};
  debug.run_info("model", "mlp");
  debug.run_info("width", static_cast<double>(size));
  debug.set_step(100);
  debug.phase(tv::phase::training);
#endif
  int step = 0;
  for (; step < steps; ++step) {
    [[maybe_unused]] const float loss = forward(weights, hidden, size);
#if PROBED
    debug.activation("fc1", tv::view(hidden, {steps, size}), {.kind = tv::activation_kind::relu});
    TENSORVIGIL_PROBE(debug, activation("device", tv::view(copy_to_host(), {size})));
    debug.activation("exp", tv::view(hidden, {size}),
                     tv::made_by("exp", {{"x", tv::view(weights, {size})}}));
    debug.loss(loss);
    debug.validation_loss(loss);
    debug.loss_scale(1024);
#endif
    backward(weights, gradient, rate);
#if PROBED
    debug.gradient("fc1.weight", tv::view(gradient, {size, size}, {1, size}));
    debug.parameter("fc1.weight", tv::view(weights, tv::dtype::bf16, {size}));
    debug.learning_rate(rate);
    debug.scalar("epoch", step);
    debug.clipped();

    auto request = debug.scope(step);
    tv::probe handle = request;
    handle.activation("logits", tv::view(hidden, {size}));
    if (request.end_step().stop || debug.status().stop) {
      debug.resume();
    }
    if (debug.end_step({.skipped = loss > 1}).stop) {
      break;
    }
#endif
  }
  return step;
}

// NOLINTEND(misc-use-internal-linkage)
