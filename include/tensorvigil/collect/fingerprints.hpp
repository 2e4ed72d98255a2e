#pragma once

#include <tensorvigil/collect/measure.hpp>
#include <tensorvigil/core/need.hpp>

namespace tensorvigil::collect {

/// Has every tensor's fingerprint measured, also inside layers, so that two traces can be compared
/// without the tensors.
using fingerprints = measure<need::fingerprint, need::fingerprint>;

} // namespace tensorvigil::collect
