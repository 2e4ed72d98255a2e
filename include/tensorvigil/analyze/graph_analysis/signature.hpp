#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include <tensorvigil/core/op_details.hpp>

namespace tensorvigil::detail::graphs {

/// A hash that stands for what was added to it. With a million of them, the odds that two are
/// mistaken for each other are 1 in 37 million.
class signature {
public:
  /// SplitMix64's finaliser.
  signature& add(std::uint64_t word) noexcept {
    value_ = (value_ ^ word) + 0x9e3779b97f4a7c15U;
    value_ = (value_ ^ value_ >> 30U) * 0xbf58476d1ce4e5b9U;
    value_ = (value_ ^ value_ >> 27U) * 0x94d049bb133111ebU;
    value_ ^= value_ >> 31U;
    return *this;
  }

  signature& add(std::string_view words) noexcept {
    return add(std::hash<std::string_view>{}(words));
  }

  signature& add(std::span<const op_attribute> attributes) noexcept {
    for (const op_attribute& each : attributes) {
      add(each.name).add(each.value);
    }
    return *this;
  }

  /// Which part of its storage it shows, and how.
  signature& add(const op_tensor& tensor) noexcept {
    add(tensor.offset).add(static_cast<std::uint64_t>(tensor.layout.type));
    for (const axes* const each : {&tensor.layout.shape, &tensor.strides}) {
      add(each->size());
      for (const std::int64_t step : *each) {
        add(static_cast<std::uint64_t>(step));
      }
    }
    return *this;
  }

  [[nodiscard]] std::uint64_t value() const noexcept {
    return value_;
  }

private:
  std::uint64_t value_ = 0;
};

} // namespace tensorvigil::detail::graphs
