// A shared library that knows the pipeline's type.

#include "hosts/library.hpp"

#include "hosts/checklist.hpp"

namespace tv = tensorvigil;

namespace {

tv::simd::level active_level() {
  return tv::simd::active_level();
}

void step(const hosts::debugger& debug, tv::probe handle, const float* values) {
  handle.activation("shared", tv::view(values, {2}));
  debug.run_info("from", "the library");
  debug.activation("inner", tv::view(values, {6}));
}

hosts::debugger* make(const char* trace) {
  return new hosts::debugger{tv::collect::trace{trace}, hosts::no_log()};
}

constexpr hosts::library offer{active_level, step, make};

} // namespace

const hosts::library* open_library() {
  return &offer;
}
