#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/core/command.hpp>
#include <tensorvigil/core/float_format.hpp>

namespace tensorvigil {

/// Takes a policy's readings as a step ends. Every policy then sees them as that step's scalars, so
/// they reach traces, the report's curves and the exports. One that is not finite is left out.
class gauges {
public:
  struct reading {
    scalar_kind kind = scalar_kind::gauge;
    std::string name = {};
    double value = 0;
  };

  /// The name ends with the unit, as in "memory.live_bytes".
  void add(std::string_view name, double value) {
    keep(scalar_kind::gauge, name, value);
  }

  /// In the place of a call that the host has not made, such as `memory_usage`.
  void add(scalar_kind kind, double value) {
    keep(kind, name_of(kind), value);
  }

  /// The readings since the last call. They last until the next is added.
  std::span<const reading> take() noexcept {
    const std::span taken(readings_.data(), count_);
    count_ = 0;
    return taken;
  }

private:
  void keep(scalar_kind kind, std::string_view name, double value) {
    if (is_finite(value)) {
      reading& next = count_ < readings_.size() ? readings_[count_] : readings_.emplace_back();
      next.kind = kind;
      next.name = name;
      next.value = value;
      ++count_;
    }
  }

  std::vector<reading> readings_; // keeps its text's storage from step to step
  std::size_t count_ = 0;
};

} // namespace tensorvigil
