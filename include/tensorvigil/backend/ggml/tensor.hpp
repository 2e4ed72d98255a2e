#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include <ggml-backend.h>
#include <ggml.h>

#include <tensorvigil/core/tensor_data.hpp>
#include <tensorvigil/core/view.hpp>

namespace tensorvigil::detail::ggml {

/// Empty for a quantized type.
constexpr std::optional<dtype> plain_dtype(ggml_type type) noexcept {
  switch (type) {
  case GGML_TYPE_F32:
    return dtype::f32;
  case GGML_TYPE_F16:
    return dtype::f16;
  case GGML_TYPE_BF16:
    return dtype::bf16;
  case GGML_TYPE_F64:
    return dtype::f64;
  case GGML_TYPE_I8:
    return dtype::i8;
  case GGML_TYPE_I16:
    return dtype::i16;
  case GGML_TYPE_I32:
    return dtype::i32;
  case GGML_TYPE_I64:
    return dtype::i64;
  default:
    return std::nullopt;
  }
}

/// Null for a tensor in a context's own memory.
inline ggml_backend_buffer_t buffer_of(const ggml_tensor& tensor) noexcept {
  return tensor.view_src != nullptr ? tensor.view_src->buffer : tensor.buffer;
}

/// Whether a type of buffer, by its name, may hold quantized blocks in a layout of its own. Asked
/// for a part, these overrun it, assert, or give that layout as it is.
constexpr bool rearranges_blocks(std::string_view name) noexcept {
  return name.starts_with("CANN") || name.starts_with("HTP") || name.starts_with("SYCL") ||
         name.starts_with("OPENVINO");
}

/// Whether `ggml_backend_tensor_get` can give a part of a tensor. It crashes on the CPU's repacked
/// weights, and asserts on a tensor that is split over devices. ggml has no query for either.
inline bool gives_parts(ggml_backend_buffer_t buffer, bool quantized) noexcept {
  ggml_backend_buffer_type_t type = ggml_backend_buffer_get_type(buffer);
  ggml_backend_dev_t device = ggml_backend_buft_get_device(type);
  const std::string_view name = ggml_backend_buft_name(type);
  return (device == nullptr || ggml_backend_dev_type(device) != GGML_BACKEND_DEVICE_TYPE_CPU) &&
         !name.ends_with("_Split") && !name.starts_with("Meta(") &&
         !(quantized && rearranges_blocks(name));
}

/// A ggml tensor: in place if it is plain and in host memory, or else fetched and decoded a piece
/// at a time.
class source {
public:
  explicit source(const ggml_tensor* tensor) noexcept : tensor_(tensor) {
    if (tensor == nullptr) {
      return;
    }
    ggml_backend_buffer_t buffer = buffer_of(*tensor);
    plain_ = plain_dtype(tensor->type);
    remote_ = buffer != nullptr && !ggml_backend_buffer_is_host(buffer) ? buffer : nullptr;
    // ggml counts from the innermost axis. All four are kept: a tensor does not know its rank, and
    // dropping the ones would change it with the number of tokens.
    layout_ = {plain_.value_or(dtype::f32),
               {tensor->ne[3], tensor->ne[2], tensor->ne[1], tensor->ne[0]}};
  }

  /// Why it cannot be read, if it cannot. It then has no blocks.
  [[nodiscard]] view_error refusal() const noexcept {
    if (tensor_ == nullptr || tensor_->data == nullptr) {
      return tensor_ != nullptr && ggml_is_empty(tensor_) ? view_error::none
                                                          : view_error::null_data;
    }
    const ggml_type_traits& traits = *ggml_get_type_traits(tensor_->type);
    const bool decodable = plain_
                               ? strides_are_whole()
                               : traits.to_float != nullptr && tensor_->nb[0] == traits.type_size &&
                                     tensor_->ne[0] % traits.blck_size == 0;
    return decodable && (remote_ == nullptr || gives_parts(remote_, !plain_))
               ? view_error::none
               : view_error::unsupported;
  }

  [[nodiscard]] const tensor_layout& layout() const noexcept {
    return layout_;
  }

  [[nodiscard]] std::string_view device() const noexcept {
    return remote_ != nullptr ? ggml_backend_buffer_name(remote_) : "";
  }

  [[nodiscard]] std::optional<view> whole() const noexcept {
    if (tensor_ == nullptr || tensor_->data == nullptr) {
      return view(nullptr, layout_.type, layout_.shape);
    }
    if (!plain_ || remote_ != nullptr || !strides_are_whole()) {
      return std::nullopt;
    }
    const std::size_t size = size_of(*plain_);
    const auto& bytes = tensor_->nb;
    return view(tensor_->data, *plain_, layout_.shape,
                {bytes[3] / size, bytes[2] / size, bytes[1] / size, bytes[0] / size});
  }

  void for_each_block(block_sink sink) const {
    if (refusal() != view_error::none || ggml_is_empty(tensor_)) {
      return;
    }
    scratch space;
    const auto extent = [&](int axis) { return static_cast<std::size_t>(tensor_->ne[axis]); };
    if (ggml_is_contiguous(tensor_)) {
      const auto count = static_cast<std::size_t>(ggml_nelements(tensor_));
      read_row(0, count, ggml_type_size(tensor_->type), space, sink);
      return;
    }
    const auto& bytes = tensor_->nb;
    for (std::size_t i3 = 0; i3 < extent(3); ++i3) {
      for (std::size_t i2 = 0; i2 < extent(2); ++i2) {
        for (std::size_t i1 = 0; i1 < extent(1); ++i1) {
          read_row(i3 * bytes[3] + i2 * bytes[2] + i1 * bytes[1], extent(0), bytes[0], space, sink);
        }
      }
    }
  }

private:
  /// Each fetch waits for the device, so a piece is long enough for most rows of logits.
  static constexpr std::size_t piece_bytes = std::size_t{1} << 20U;

  struct scratch {
    std::vector<std::byte> fetched;
    std::vector<float> decoded;
  };

  [[nodiscard]] bool strides_are_whole() const noexcept {
    const auto& bytes = tensor_->nb; // an element's size is a power of two
    return ((bytes[0] | bytes[1] | bytes[2] | bytes[3]) & (size_of(*plain_) - 1)) == 0;
  }

  /// A row is made of blocks, `stride` bytes apart. A plain type's block is one value.
  void read_row(std::size_t offset, std::size_t values, std::size_t stride, scratch& space,
                block_sink sink) const {
    const ggml_type_traits& traits = *ggml_get_type_traits(tensor_->type);
    const auto per_block = static_cast<std::size_t>(traits.blck_size);
    const std::size_t most =
        std::max<std::size_t>(piece_bytes / std::max(stride, per_block * sizeof(float)), 1);
    for (std::size_t left = values / per_block; left != 0;) {
      const std::size_t blocks = std::min(left, most);
      const void* bytes = fetch(offset, (blocks - 1) * stride + traits.type_size, space);
      if (plain_) {
        sink(view(bytes, *plain_, {blocks}, {stride / traits.type_size}));
      } else {
        std::vector<float>& decoded = space.decoded;
        decoded.resize(blocks * per_block);
        traits.to_float(bytes, decoded.data(), static_cast<std::int64_t>(decoded.size()));
        sink(view(decoded.data(), {decoded.size()}));
      }
      offset += blocks * stride;
      left -= blocks;
    }
  }

  const void* fetch(std::size_t offset, std::size_t size, scratch& space) const {
    if (remote_ == nullptr) {
      return static_cast<const std::byte*>(tensor_->data) + offset;
    }
    space.fetched.resize(size);
    ggml_backend_tensor_get(tensor_, space.fetched.data(), offset, size);
    return space.fetched.data();
  }

  const ggml_tensor* tensor_;
  std::optional<dtype> plain_;
  ggml_backend_buffer_t remote_ = nullptr; // null if `data` points to the values
  tensor_layout layout_;
};

} // namespace tensorvigil::detail::ggml
