#pragma once

#include <optional>
#include <string_view>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/tensor_data.hpp>
#include <tensorvigil/stat/scan.hpp>

// What a stream asks of a tensor, whether that is a view or any other source.
namespace tensorvigil::detail {

inline bool is_contiguous(const view& data) noexcept {
  return data.contiguous();
}

inline bool is_contiguous(const tensor_data& /*blocks*/) noexcept {
  return true;
}

inline std::string_view device_of(const view& /*data*/) noexcept {
  return {};
}

inline std::string_view device_of(const tensor_data& data) noexcept {
  return data.device();
}

template <need Needs, class Data>
TENSORVIGIL_INLINE view_error measure_into(statistics& out, const Data& data,
                                           const channel_request& request, need wanted) {
  if constexpr (requires { data.try_measure(wanted, out); }) {
    if (const std::optional<view_error> error = data.try_measure(wanted, out)) {
      return *error;
    }
  }
  return wanted == need::nothing ? scan_into<need::nothing>(out, data, request, wanted)
                                 : scan_into<Needs>(out, data, request, wanted);
}

} // namespace tensorvigil::detail
