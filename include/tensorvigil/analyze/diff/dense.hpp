#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <new>
#include <optional>

#include <tensorvigil/core/decode.hpp>
#include <tensorvigil/core/tensor_data.hpp>
#include <tensorvigil/core/view.hpp>

namespace tensorvigil::detail::diffing {

constexpr bool finite_bits(std::uint64_t bits) noexcept {
  return (bits & f64_format::magnitude_mask) < f64_format::first_non_finite;
}

/// A row-major tensor in its own dtype, which can be read in any order. Copies share the values.
class dense {
public:
  /// Borrows a valid view's values if they are contiguous. Empty if there is no memory to copy
  /// them.
  static std::optional<dense> of(const view& tensor) {
    return tensor.contiguous() ? dense(tensor) : copy_of(tensor);
  }

  /// Also empty if the blocks fall short.
  static std::optional<dense> copy_of(const tensor_data& tensor) {
    std::optional<dense> out = allocate(tensor.layout());
    std::byte* next = out ? out->storage() : nullptr;
    const auto append = [&](const run& part) {
      const std::size_t bytes = part.count * size_of(tensor.layout().type);
      std::memcpy(next, part.data, bytes);
      next += bytes;
      return true;
    };
    return out && for_each_run(tensor, append) ? out : std::nullopt;
  }

  /// To be filled through `storage`.
  static std::optional<dense> allocate(const tensor_layout& layout) {
    const view outline(&layout, layout.type, layout.shape);
    void* const bytes = ::operator new(outline.size() * size_of(layout.type), std::nothrow);
    if (bytes == nullptr) {
      return std::nullopt;
    }
    dense out(view(bytes, layout.type, layout.shape));
    out.storage_.reset(static_cast<std::byte*>(bytes), [](void* p) { ::operator delete(p); });
    return out;
  }

  [[nodiscard]] std::byte* storage() noexcept {
    return storage_.get();
  }
  [[nodiscard]] const view& whole() const noexcept {
    return whole_;
  }
  [[nodiscard]] const axes& shape() const noexcept {
    return whole_.shape();
  }
  [[nodiscard]] std::uint64_t size() const noexcept {
    return whole_.size();
  }

  void reshape(const axes& shape) noexcept {
    whole_ = view(whole_.data(), whole_.type(), shape);
  }

  /// Of the double with an element's value.
  [[nodiscard]] std::uint64_t bits(std::uint64_t position) const noexcept {
    if (whole_.type() == dtype::f32) {
      return f32_format::widen(element_at<std::uint32_t>(whole_.data(), position));
    }
    std::uint64_t out = 0;
    decode(whole_.type(), address(position), 1, &out);
    return out;
  }

  /// 0 for one that is not finite.
  [[nodiscard]] double operator[](std::uint64_t position) const noexcept {
    const std::uint64_t value = bits(position);
    return std::bit_cast<double>(finite_bits(value) ? value : 0);
  }

  [[nodiscard]] const std::byte* address(std::uint64_t position) const noexcept {
    return whole_.data() + position * size_of(whole_.type());
  }

private:
  explicit dense(const view& contiguous) noexcept : whole_(contiguous) {}

  view whole_;
  std::shared_ptr<std::byte> storage_;
};

inline std::uint64_t count_of(const axes& shape) noexcept {
  return view(&shape, dtype::u8, shape).size();
}

inline axes squeezed(const axes& shape) noexcept {
  axes out;
  for (const std::int64_t extent : shape) {
    if (extent != 1) {
      out.push_back(extent);
    }
  }
  return out;
}

/// Whether merging neighbouring axes of `fine` gives `coarse`. Neither has an extent below 2.
inline bool splits(const axes& fine, const axes& coarse) noexcept {
  std::size_t next = 0;
  for (const std::int64_t extent : coarse) {
    std::int64_t merged = 1;
    while (merged < extent && next < fine.size()) {
      merged *= fine[next++];
    }
    if (merged != extent) {
      return false;
    }
  }
  return next == fine.size();
}

/// Whether two shapes differ only by axes of size 1 and by axes that one has split.
inline bool comparable(const axes& first, const axes& second) noexcept {
  const axes a = squeezed(first);
  const axes b = squeezed(second);
  return a == b ||
         (count_of(a) != 0 && count_of(a) == count_of(b) && (splits(a, b) || splits(b, a)));
}

} // namespace tensorvigil::detail::diffing
