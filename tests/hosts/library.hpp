#pragma once

#include <tensorvigil/act/throw_exception.hpp>
#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/collect/trace.hpp>
#include <tensorvigil/pipeline/guard.hpp>
#include <tensorvigil/pipeline/pipeline.hpp>
#include <tensorvigil/simd/level.hpp>

namespace hosts {

using debugger = tensorvigil::pipeline<
    tensorvigil::backend::raw, tensorvigil::preset::guard, tensorvigil::collect::trace,
    tensorvigil::on<tensorvigil::detect::non_finite, tensorvigil::act::throw_exception>>;

/// What library.cpp offers. Its tensors have six values.
struct library {
  tensorvigil::simd::level (*active_level)();
  /// Probes "shared" through the handle, and "inner" with the library's own copy of the code.
  void (*step)(const debugger& debug, tensorvigil::probe handle, const float* values);
  debugger* (*make)(const char* trace);
};

} // namespace hosts

extern "C" [[gnu::visibility("default")]] const hosts::library* open_library();
