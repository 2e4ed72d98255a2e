// Records a small run that has every kind of line.
//
//   record PATH sample    the run, which ends
//   record PATH endless   steps until it is killed, and goes wrong at step 3
//   record PATH forked    a parent and its child, which each take steps
//   record PATH guarded   like `sample`, but measuring only what the guard needs

#include <cstdio>
#include <limits>
#include <string_view>
#include <vector>

#include <sys/wait.h>
#include <unistd.h>

#include <tensorvigil/collect/measure.hpp>
#include <tensorvigil/collect/trace.hpp>
#include <tensorvigil/tensorvigil.hpp>

namespace tv = tensorvigil;

namespace {

using floats = std::vector<float>;

constexpr float infinity = std::numeric_limits<float>::infinity();

void take_step(tv::probe debug, int step) {
  const auto size = static_cast<float>(step + 1);
  const floats hidden = {0, size, -0.5F, step == 3 ? infinity : 0.25F, 2, 0};
  const std::string_view inputs[] = {"x", "fc.weight"};
  debug.op({.name = "fc", .type = "linear", .inputs = inputs, .nanoseconds = 1000});
  debug.activation("fc", tv::view(hidden.data(), {2, 3}),
                   {.channel_axis = 1, .kind = tv::activation_kind::linear, .varying_axes = {0}});
  debug.edge({"fc", "scores", 50});
  debug.activation("scores", tv::view(floats{1, -infinity, 3, 4}.data(), {2, 2}, {1, 2}),
                   {.expected = tv::expect::negative_infinity});
  debug.loss(step == 3 ? static_cast<double>(infinity) : 1 / static_cast<double>(size));
  debug.gradient("fc.weight", tv::view(floats{12, -16}.data(), {1, 2}));
  debug.clipped(step == 1);
  debug.parameter("fc.weight", tv::view(floats{size, 1}.data(), {1, 2}), {.trainable = true});
  debug.end_step({.skipped = step == 2});
}

void sample(const auto& debug) {
  debug.run_info("entrypoint", "record");
  debug.run_info("build_id", 42);
  debug.learning_rate(0.5);
  debug.loss_scale(4);
  for (int step = 0; step < 4; ++step) {
    take_step(debug, step);
  }
  debug.resume();
  const auto request = debug.scope("req-1");
  request.phase(tv::phase::inference);
  request.activation("lost", tv::view(static_cast<const float*>(nullptr), {2}));
  request.scalar("tokens", 7);
  request.end_step();
}

template <class... More>
using recorder = tv::pipeline<tv::backend::raw, tv::preset::guard, tv::collect::trace, More...>;

} // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fputs("Usage: record PATH sample|endless|forked|guarded\n", stderr);
    return 2;
  }
  const std::string_view mode = argv[2];
  if (mode == "guarded") {
    sample(recorder<>{tv::collect::trace{argv[1]}});
    return 0;
  }
  const recorder<tv::collect::measure<>> debug{tv::collect::trace{argv[1]}};
  if (mode == "sample") {
    sample(debug);
  }
  for (int step = 0; mode == "endless"; ++step) {
    take_step(debug, step);
  }
  if (mode == "forked") {
    debug.activation("before", floats{infinity});
    debug.end_step();
    debug.end_step();
    const bool child = ::fork() == 0;
    debug.activation(child ? "child" : "parent", floats{infinity});
    debug.end_step();
    ::wait(nullptr);
  }
}
