// One step of a host. measure.cmake compiles it with each preset, and with a handle alone.

#include <tensorvigil/probe.hpp>

#if defined(PRESET)
#include <tensorvigil/tensorvigil.hpp>
#elif !defined(HANDLE)
#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/pipeline/guard.hpp>
#define PRESET tv::preset::guard
#endif

namespace tv = tensorvigil;

// NOLINTNEXTLINE(misc-use-internal-linkage): the compiler must emit it
bool step([[maybe_unused]] tv::probe handle, const float* values, int rows, int columns,
          double loss) {
#if defined(HANDLE)
  const tv::probe debug = handle;
#else
  tv::pipeline<tv::backend::raw, PRESET> debug;
#endif
  debug.activation("fc1", tv::view(values, {rows, columns}));
#if defined(TRAINS)
  debug.gradient("fc1.weight", tv::view(values, {rows, columns}));
  debug.parameter("fc1.weight", tv::view(values, {rows, columns}));
#endif
  debug.loss(loss);
  return debug.end_step().stop;
}
