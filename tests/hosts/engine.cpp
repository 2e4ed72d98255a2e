// An engine's inner file, which knows only the handle. STEP names its function.

#include "hosts/engine.hpp"

#ifndef STEP
#define STEP plain_step
#endif

namespace tv = tensorvigil;

tv::verdict hosts::STEP(tv::probe debug, const float* values, double loss) {
  debug.run_info("model", "tiny");
  debug.run_info("layers", 1);
  debug.run_info("dropout", 0.25);
  debug.phase(tv::phase::training);
  debug.learning_rate(0.5);
  debug.loss_scale(1);
  debug.batch_size(2);
  debug.allocated(values, 24, {.owner = "fc", .category = tv::memory_category::activations});
  {
    const auto op = debug.time_op("fc", "a linear layer with a long name", {"x", "fc.weight"});
    const auto edge = debug.time_edge("x", "fc");
    const auto copy = debug.time_activity(tv::activity_kind::copy_to_host, "x", 24, "cuda:0");
    const auto wait = debug.time_collective({.name = "fc.weight", .type = "all_reduce"});
  }
  debug.op({.name = "relu", .type = "relu", .nanoseconds = 100});
  debug.edge({"fc", "relu", 50});
  TENSORVIGIL_PROBE(
      debug, activation("fc", tv::view(values, {2, 3}), {.channel_axis = 1, .varying_axes = {0}}));
  debug.loss(loss);
  debug.gradient("fc.weight", tv::view(values, {2, 2}, {1, 2}));
  debug.clipped();
  debug.parameter("fc.weight", tv::view(values, tv::dtype::f32, {4}), {.trainable = true});
  debug.scalar("entropy", 1.5);
  debug.tokens(2);
  debug.memory_usage(24);
  debug.step_time(0.125);
  debug.capacity({.total = 48, .free = 24, .largest_free_block = 16});
  debug.freed(values);
  return debug.end_step();
}
