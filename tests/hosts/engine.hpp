#pragma once

#include <tensorvigil/probe.hpp>

// engine.cpp is compiled once for each of these, with other flags. Each makes every call of the
// handle in one step, on six values.
namespace hosts {

tensorvigil::verdict plain_step(tensorvigil::probe debug, const float* values, double loss);
tensorvigil::verdict wide_step(tensorvigil::probe debug, const float* values, double loss);
tensorvigil::verdict fast_step(tensorvigil::probe debug, const float* values, double loss);

} // namespace hosts
