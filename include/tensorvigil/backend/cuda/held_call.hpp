#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/backend/cuda/tally.hpp>
#include <tensorvigil/probe.hpp>

// Calls that wait for the device, and how they are made once it has answered.
namespace tensorvigil::detail::gpu {

struct held_tensor {
  std::string name;
  tensorvigil::role role = tensorvigil::role::activation;
  std::optional<scalar_kind> scalar; ///< its mean is to be reported as this
  hints hint;
  tensor_layout layout;
  std::uint64_t count = 0;
  need measured = need::nothing;
  view_error error = view_error::none;
  std::optional<std::size_t> slot; ///< empty if no kernel was needed
  tally result;
};

/// A measured source whose values are gone: the host may have written over them since.
struct reduced_tensor {
  static constexpr bool gone = true;

  const held_tensor& held;
  std::string_view place;

  [[nodiscard]] tensor_layout layout() const noexcept {
    return held.layout;
  }
  [[nodiscard]] std::string_view device() const noexcept {
    return place;
  }
  static void for_each_block(block_sink /*sink*/) noexcept {}

  view_error measure(need wanted, statistics& out) const noexcept {
    held.result.copy_to(out, held.count, wanted & held.measured);
    return held.error;
  }
};

/// With the non-finite values, as IEEE arithmetic would have it.
inline double mean_of(const tally& values) noexcept {
  const auto& [nan, above, below] = values.non_finite;
  if (values.non_finite.total() == 0) {
    return values.range.min == values.range.max ? values.range.min
                                                : values.sums.unscaled(values.sums.mean);
  }
  const bool undefined = nan.count != 0 || (above.count != 0 && below.count != 0);
  return same_bits<double>(f64_format::first_non_finite |
                           (below.count != 0 ? f64_format::sign : 0) |
                           (undefined ? f64_format::min_normal / 2 : 0));
}

inline verdict deliver(const probe& to, const held_tensor& held, std::string_view device) {
  if (held.scalar && held.error == view_error::none) {
    return access::stream(to).scalar(*held.scalar, held.name, mean_of(held.result),
                                     held.hint.expected);
  }
  const reduced_tensor tensor{held, device};
  switch (held.role) {
  case role::gradient:
    return to.gradient(held.name, tensor, held.hint);
  case role::parameter:
    return to.parameter(held.name, tensor, held.hint);
  default:
    return to.activation(held.name, tensor, held.hint);
  }
}

/// An op or a copy.
struct held_span {
  std::string name = {};
  std::string type = {};
  std::vector<std::string> inputs = {};
  std::optional<activity_kind> copy = {};
  std::uint64_t bytes = 0;
  std::optional<std::uint64_t> nanoseconds = {};
  std::optional<std::uint64_t> ended = {};
};

/// An op that could not be timed still belongs to the graph.
inline verdict deliver(const probe& to, const held_span& held, std::string_view device) {
  if (!held.copy) {
    const std::vector<std::string_view> inputs(held.inputs.begin(), held.inputs.end());
    return to.op({held.name, held.type, inputs, held.nanoseconds, held.ended, nullptr, device});
  }
  return held.nanoseconds ? to.activity({*held.copy, held.name, *held.nanoseconds, held.bytes,
                                         device, held.ended})
                          : verdict{};
}

} // namespace tensorvigil::detail::gpu
