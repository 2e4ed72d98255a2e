#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <variant>

#include <tensorvigil/analyze/diff/dense.hpp>
#include <tensorvigil/core/axes.hpp>
#include <tensorvigil/io/tensor_mapping.hpp>

// A mapping's changes of form, as strides over a row-major tensor.
namespace tensorvigil::detail::diffing {

struct window {
  axes shape = {};
  axes strides = {};
  std::int64_t offset = 0;

  static window over(const axes& whole) noexcept {
    return {whole, view(&whole, dtype::u8, whole).strides()};
  }
};

/// With axes of size 1 in front, up to a rank.
inline axes padded(const axes& shape, std::size_t rank) noexcept {
  axes out;
  while (out.size() + shape.size() < rank) {
    out.push_back(1);
  }
  for (const std::int64_t extent : shape) {
    out.push_back(extent);
  }
  return out;
}

/// Finds an axis, and pads the shape if it lies before the first.
inline std::optional<std::size_t> reach_axis(axes& shape, std::int64_t axis) noexcept {
  if (axis < -static_cast<std::int64_t>(max_rank) || axis >= std::ssize(shape)) {
    return std::nullopt;
  }
  shape = padded(shape, static_cast<std::size_t>(std::max<std::int64_t>(-axis, 0)));
  return static_cast<std::size_t>(axis < 0 ? axis + std::ssize(shape) : axis);
}

/// Each is empty if the change does not fit the shape.
inline std::optional<window> changed(const axes& shape, const tensor_mapping::reshape& change) {
  axes wanted = change.shape;
  const auto open = static_cast<std::size_t>(std::ranges::find(wanted, -1) - wanted.begin());
  if (open != wanted.size()) {
    wanted[open] = 1;
    wanted[open] =
        static_cast<std::int64_t>(count_of(shape) / std::max<std::uint64_t>(count_of(wanted), 1));
  }
  const view outline(&wanted, dtype::u8, wanted);
  return outline.valid() && outline.size() == count_of(shape) ? std::optional(window::over(wanted))
                                                              : std::nullopt;
}

inline std::optional<window> changed(const axes& shape, const tensor_mapping::permute& change) {
  const window whole = window::over(padded(shape, change.order.size()));
  const std::size_t kept = whole.shape.size() - change.order.size();
  const std::int64_t count = std::ssize(change.order);
  window out = whole;
  unsigned used = 0;
  for (std::size_t to = 0; to < change.order.size(); ++to) {
    const std::int64_t from = change.order[to] + (change.order[to] < 0 ? count : 0);
    if (from < 0 || from >= count || (used >> from & 1U) != 0) {
      return std::nullopt;
    }
    used |= 1U << from;
    out.shape[kept + to] = whole.shape[kept + static_cast<std::size_t>(from)];
    out.strides[kept + to] = whole.strides[kept + static_cast<std::size_t>(from)];
  }
  return out;
}

inline std::optional<window> changed(axes shape, const tensor_mapping::slice& change) {
  const std::optional<std::size_t> axis = reach_axis(shape, change.axis);
  if (!axis || change.step < 1) {
    return std::nullopt;
  }
  const std::int64_t extent = shape[*axis];
  const auto within = [&](std::int64_t index) {
    return std::clamp<std::int64_t>(index < 0 ? index + extent : index, 0, extent);
  };
  const std::int64_t start = within(change.start.value_or(0));
  const std::int64_t length = within(change.stop.value_or(extent)) - start;
  if (length <= 0 && extent != 0) {
    return std::nullopt; // two empty slices would agree, and prove nothing
  }
  window out = window::over(shape);
  out.offset = start * out.strides[*axis];
  out.shape[*axis] = length == 0 ? 0 : (length - 1) / change.step + 1;
  out.strides[*axis] *= std::min(change.step, extent);
  return out;
}

/// `other` is the shape of the other side.
inline std::optional<window> changed(const axes& shape, const tensor_mapping::change& change,
                                     axes other) {
  if (const auto* const reshape = std::get_if<tensor_mapping::reshape>(&change)) {
    return changed(shape, *reshape);
  }
  if (const auto* const permute = std::get_if<tensor_mapping::permute>(&change)) {
    return changed(shape, *permute);
  }
  if (const auto* const tail = std::get_if<tensor_mapping::tail>(&change)) {
    const std::optional<std::size_t> axis = reach_axis(other, tail->axis);
    return axis ? changed(shape, tensor_mapping::slice{tail->axis, -other[*axis]}) : std::nullopt;
  }
  const auto* const slice = std::get_if<tensor_mapping::slice>(&change);
  return slice != nullptr ? changed(shape, *slice) : std::nullopt;
}

inline const char* name_of(const tensor_mapping::change& change) noexcept {
  constexpr const char* names[] = {"reshape", "permute", "slice", "tail"};
  return names[change.index()];
}

inline bool has_tail(const tensor_mapping::side* form) {
  return form != nullptr && std::ranges::any_of(form->apply, [](const auto& change) {
           return std::holds_alternative<tensor_mapping::tail>(change);
         });
}

} // namespace tensorvigil::detail::diffing
