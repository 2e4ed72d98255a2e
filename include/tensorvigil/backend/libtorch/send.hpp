#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string_view>

#include <ATen/TensorIterator.h>

#include <tensorvigil/backend/libtorch/tensor.hpp>
#include <tensorvigil/probe.hpp>
#include <tensorvigil/stat/scan.hpp>

namespace tensorvigil::detail::libtorch {

/// A dense tensor that LibTorch's own threads check for non-finite values. They would otherwise
/// wait, each with its part of the tensor still in its cache.
class shared_check {
public:
  static constexpr std::int64_t grain = 32'768; // values, as in LibTorch's own loops

  shared_check(const at::Tensor& tensor, const view& whole) noexcept
      : tensor_(tensor), whole_(whole) {}

  [[nodiscard]] tensor_layout layout() const noexcept {
    return whole_.layout();
  }

  void for_each_block(block_sink sink) const {
    sink(whole_);
  }

  [[nodiscard]] view_error measure(need /*wanted*/, statistics& out) const {
    std::atomic<bool> finite = true;
    const auto check = [&](char** data, const std::int64_t* strides, std::int64_t inner,
                           std::int64_t outer) {
      const auto bytes = static_cast<std::int64_t>(size_of(whole_.type()));
      const view part(data[0], whole_.type(), {outer, inner},
                      {strides[1] / bytes, strides[0] / bytes});
      if (scan<need::non_finite>(part).non_finite.total() != 0) {
        finite = false;
      }
    };
    // Unlike at::parallel_for, this is parallel whether or not the host compiles with OpenMP.
    at::TensorIteratorConfig().add_const_input(tensor_).build().for_each(check, grain);
    out.measured = need::non_finite;
    out.count = whole_.size();
    if (!finite) {
      out.non_finite = scan<need::non_finite>(whole_).non_finite;
    }
    return view_error::none;
  }

private:
  const at::Tensor& tensor_;
  view whole_;
};

inline verdict send(const probe& debug, role which, std::string_view name, const source& values,
                    const hints& hint) {
  const auto as = [&](const auto& tensor) {
    if (which == role::parameter) {
      return debug.parameter(name, tensor, hint);
    }
    return which == role::gradient ? debug.gradient(name, tensor, hint)
                                   : debug.activation(name, tensor, hint);
  };
  const std::optional<view> whole = values.whole();
  if (!whole) {
    return as(values);
  }
  const interest wanted = debug.interest();
  const bool shared =
      whole->size() >= 2 * shared_check::grain && values.tensor().is_non_overlapping_and_dense() &&
      (hint.intermediate ? wanted.of_intermediates : wanted.of_layers) == need::non_finite;
  return shared ? as(shared_check(values.tensor(), *whole)) : as(*whole);
}

} // namespace tensorvigil::detail::libtorch
