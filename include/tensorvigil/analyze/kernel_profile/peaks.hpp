#pragma once

#include <optional>

#include <tensorvigil/core/float_format.hpp>

namespace tensorvigil {

/// The most that a machine or a device can do, with all the threads that an op uses.
struct machine_peaks {
  std::optional<double> bytes_per_second = {}; ///< to or from its main memory
  std::optional<double> flops_per_second = {}; ///< in the dtype of the model's products

  [[nodiscard]] bool valid() const noexcept {
    const auto sound = [](std::optional<double> peak) {
      return !peak || (is_finite(*peak) && *peak > 0);
    };
    return sound(bytes_per_second) && sound(flops_per_second);
  }
};

} // namespace tensorvigil
