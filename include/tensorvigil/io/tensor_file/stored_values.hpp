#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <vector>

#include <tensorvigil/core/tensor_data.hpp>
#include <tensorvigil/io/failure.hpp>
#include <tensorvigil/io/tensor_file/shape.hpp>
#include <tensorvigil/io/tensor_file/stored_tensor.hpp>

namespace tensorvigil {

/// A block source over a stored tensor, which must outlive it. If the file cannot be read, the
/// blocks fall short of the layout and `error()` says why.
class stored_values {
public:
  /// A tensor in Fortran order is read once for each `reorder_bytes` of it.
  explicit stored_values(const stored_tensor& tensor,
                         std::uint64_t reorder_bytes = std::uint64_t{1} << 28U) noexcept
      : tensor_(&tensor), reorder_bytes_(reorder_bytes) {}

  /// Axes that a view has no room for are merged into its last.
  [[nodiscard]] tensor_layout layout() const noexcept {
    axes shape;
    for (const std::uint64_t extent : tensor_->shape) {
      if (shape.size() < max_rank) {
        shape.push_back(static_cast<std::int64_t>(extent));
      } else {
        shape[max_rank - 1] *= static_cast<std::int64_t>(extent);
      }
    }
    return {tensor_->type.value_or(dtype::u8), shape};
  }

  void for_each_block(block_sink sink) const {
    error_ = tensor_->type && tensor_->storage.fortran_order
                 ? read_reordered(sink)
                 : detail::read_as_stored(*tensor_, 0, tensor_->count, sink);
  }

  /// Of the latest `for_each_block`.
  [[nodiscard]] const std::optional<failure>& error() const noexcept {
    return error_;
  }

private:
  [[nodiscard]] std::optional<failure> read_reordered(block_sink sink) const {
    const std::size_t size = size_of(*tensor_->type);
    const std::uint64_t capacity = std::max<std::uint64_t>(reorder_bytes_ / size, 1);
    std::vector<std::byte> window(std::min(capacity, tensor_->count) * size);
    for (std::uint64_t first = 0; first < tensor_->count; first += capacity) {
      const std::uint64_t count = std::min(capacity, tensor_->count - first);
      detail::fortran_walk walk(tensor_->shape, 0);
      const auto gather = [&](const view& block) {
        for (std::uint64_t i = 0; i < block.size(); ++i) {
          const std::uint64_t place = walk.next() - first; // wraps if it is before the window
          if (place < count) {
            std::memcpy(window.data() + place * size, block.data() + i * size, size);
          }
        }
      };
      if (auto error = detail::read_as_stored(*tensor_, 0, tensor_->count, gather)) {
        return error;
      }
      sink(view(window.data(), *tensor_->type, {count}));
    }
    return std::nullopt;
  }

  const stored_tensor* tensor_;
  std::uint64_t reorder_bytes_;
  mutable std::optional<failure> error_;
};

} // namespace tensorvigil
