#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/mutable_view.hpp>
#include <tensorvigil/analyze/sanitizer/pattern.hpp>
#include <tensorvigil/analyze/sanitizer/poison.hpp>

namespace tensorvigil {

/// The memory around a tensor's elements that a kernel should leave alone. The elements of the
/// check's other tensors are never padding.
struct padding {
  std::span<std::byte> buffer = {}; ///< which holds the tensor; its ends are guard zones
  bool gaps = true;                 ///< between the elements of a strided tensor

  /// All the rest of a contiguous container.
  template <class Container>
  static padding rest_of(Container& container) noexcept {
    return {std::as_writable_bytes(std::span(std::data(container), std::size(container)))};
  }
};

namespace detail::sanitizing {

enum class use : std::uint8_t { input, output, in_place };

inline std::uintptr_t address_of(const std::byte* pointer) noexcept {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

/// A kernel's tensor, and the memory around it as a row of slots the size of an element.
class operand {
public:
  operand(std::string label, use used_as, const mutable_view& values, const padding& around)
      : name(std::move(label)), how(used_as), tensor(values), patterns(values.type()),
        width_(size_of(values.type())), gaps_(around.gaps), begin_(values.data()) {
    if (tensor.size() == 0) {
      return;
    }
    const axes strides = tensor.strides();
    std::int64_t lowest = 0;
    for (std::size_t axis = 0; axis < tensor.rank(); ++axis) {
      const std::int64_t reach = strides[axis] * (tensor.shape()[axis] - 1);
      lowest += std::min<std::int64_t>(reach, 0);
      spanned_ += static_cast<std::size_t>(reach < 0 ? -reach : reach);
    }
    slots_ = ++spanned_;
    begin_ += lowest * static_cast<std::int64_t>(width_);
    if (!around.buffer.empty()) {
      const std::size_t before = address_of(begin_) - address_of(around.buffer.data());
      fits = before <= around.buffer.size() && spanned_ * width_ <= around.buffer.size() - before;
      if (fits) {
        leading_ = before / width_;
        slots_ = leading_ + (around.buffer.size() - before) / width_;
        begin_ -= leading_ * width_;
      }
    }
  }

  /// Calls `visit(position, bits)` for each element.
  template <class Visitor>
  void read(const Visitor& visit) const {
    for_each_element(tensor, [&](std::size_t position, const std::byte* address) {
      visit(position, load_bits(address, width_));
    });
  }

  /// Calls `visit(position, bits, saved_bits)` for each element.
  template <class Visitor>
  void compare(const std::vector<std::byte>& copy, const Visitor& visit) const {
    for_each_element(tensor, [&](std::size_t position, const std::byte* address) {
      visit(position, load_bits(address, width_), load_bits(&copy[position * width_], width_));
    });
  }

  [[nodiscard]] std::vector<std::byte> copy() const {
    std::vector<std::byte> out(tensor.size() * width_);
    read([&](std::size_t at, std::uint64_t bits) { store_bits(&out[at * width_], width_, bits); });
    return out;
  }

  /// Finds the padding, given the operands before and after this one, and keeps all contents.
  void prepare(std::span<const operand> all) {
    is_padding_.assign(slots_, true);
    if (!gaps_) {
      std::fill_n(is_padding_.begin() + static_cast<std::ptrdiff_t>(leading_), spanned_, false);
    }
    for (const operand& other : all) {
      mark_elements_of(other, is_padding_, false);
      if (&other < this && borders(other)) {
        other.for_each_padding([&](std::size_t, const std::byte* address) {
          mark(address, other.width_, is_padding_, false);
        });
      }
    }
    saved = copy();
    saved_padding_.clear();
    for_each_padding([&](std::size_t, const std::byte* address) {
      saved_padding_.insert(saved_padding_.end(), address, address + width_);
    });
    strays_.assign(slots_, false);
  }

  [[nodiscard]] bool shares_elements_with(const operand& other) const {
    element_set theirs(slots_);
    mark_elements_of(other, theirs, true);
    bool shared = false;
    for_each_element(tensor, [&](std::size_t, const std::byte* address) {
      shared = shared || theirs[static_cast<std::size_t>(address - begin_) / width_];
    });
    return shared;
  }

  [[nodiscard]] bool has_padding() const noexcept {
    return !saved_padding_.empty();
  }

  void fill_elements(std::uint64_t bits) const {
    for_each_element(tensor, [&](std::size_t, std::byte* at) { store_bits(at, width_, bits); });
  }
  void fill_padding(std::uint64_t bits) const {
    for_each_padding([&](std::size_t, std::byte* at) { store_bits(at, width_, bits); });
  }

  void restore_elements() const {
    for_each_element(tensor, [&](std::size_t position, std::byte* address) {
      std::memcpy(address, &saved[position * width_], width_);
    });
  }
  void restore_padding() const {
    const std::byte* next = saved_padding_.data();
    for_each_padding([&](std::size_t, std::byte* address) {
      std::memcpy(address, std::exchange(next, next + width_), width_);
    });
  }

  /// Notes the padding that no longer holds what it was filled with.
  void note_strays(std::uint64_t bits) {
    for_each_padding([&](std::size_t slot, const std::byte* address) {
      strays_[slot] = strays_[slot] || load_bits(address, width_) != bits;
    });
  }

  void report_strays(std::vector<defect>& out) const {
    const auto first = std::find(strays_.begin(), strays_.end(), true);
    if (first == strays_.end()) {
      return;
    }
    const auto slot = static_cast<std::size_t>(first - strays_.begin());
    const auto count = static_cast<std::uint64_t>(std::count(first, strays_.end(), true));
    const std::int64_t offset =
        (begin_ + slot * width_ - tensor.data()) / static_cast<std::int64_t>(width_);
    std::string where = text({"in a gap, at offset ", offset});
    if (slot < leading_) {
      where = text({leading_ - slot, " before its start"});
    } else if (slot >= leading_ + spanned_) {
      where = text({slot + 1 - leading_ - spanned_, " past its end"});
    }
    out.push_back({.kind = defect_kind::stray_write,
                   .tensor = name,
                   .count = count,
                   .offset = offset,
                   .message = text({"had ", counted(count, "element"),
                                    " written outside it, starting ", where})});
  }

  std::string name;
  use how;
  mutable_view tensor;
  poison patterns;
  bool fits = true; ///< into its buffer
  std::vector<std::byte> saved;

private:
  template <class Visitor>
  void for_each_padding(const Visitor& visit) const {
    for (std::size_t slot = 0; slot < is_padding_.size(); ++slot) {
      if (is_padding_[slot]) {
        visit(slot, begin_ + slot * width_);
      }
    }
  }

  [[nodiscard]] bool borders(const operand& other) const noexcept {
    return address_of(begin_) < address_of(other.begin_) + other.slots_ * other.width_ &&
           address_of(other.begin_) < address_of(begin_) + slots_ * width_;
  }

  /// Sets the flags of the slots that these bytes touch.
  void mark(const std::byte* address, std::size_t bytes, element_set& flags, bool to) const {
    for (std::size_t byte = 0; byte < bytes; ++byte) {
      const std::size_t slot = (address_of(address) + byte - address_of(begin_)) / width_;
      if (slot < slots_) {
        flags[slot] = to;
      }
    }
  }

  void mark_elements_of(const operand& other, element_set& flags, bool to) const {
    if (borders(other)) {
      for_each_element(other.tensor, [&](std::size_t, const std::byte* address) {
        mark(address, other.width_, flags, to);
      });
    }
  }

  std::size_t width_;
  bool gaps_;
  std::byte* begin_;
  std::size_t slots_ = 0;
  std::size_t leading_ = 0; // slots before the lowest element
  std::size_t spanned_ = 0; // slots from the lowest element to the highest
  element_set is_padding_;
  element_set strays_;
  std::vector<std::byte> saved_padding_;
};

} // namespace detail::sanitizing

} // namespace tensorvigil
