#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/core/axes.hpp>
#include <tensorvigil/core/text.hpp>

namespace tensorvigil {

/// A convolution or a pooling layer. Each member has a value for each spatial axis, or one for all.
struct sliding_window {
  axes kernel = {1};
  axes stride = {1};
  axes dilation = {1};
  std::string_view name = {};
};

/// How much of the input one output of a layer sees, along each spatial axis or along all.
struct receptive_field {
  std::string layer = {};
  axes size = {1};
  axes jump = {1};       ///< between the centres of neighbouring outputs' fields
  std::size_t depth = 0; ///< the windows on the way, this layer's included
};

namespace detail::structure {

/// The fields along a model, by depth, or why they are not known.
struct field_survey {
  std::vector<receptive_field> fields = {};
  std::string caveat = {};
};

inline constexpr const char* too_deep =
    "The receptive field is a lower bound: it was followed through only "
    "max_receptive_field_depth windows.";

inline std::int64_t along(const axes& values, std::size_t axis) noexcept {
  return values[values.size() == 1 ? 0 : axis];
}

inline std::int64_t longest(const axes& values) noexcept {
  return *std::max_element(values.begin(), values.end());
}

/// Empty if a value is below 1, the numbers of axes disagree, or the field outgrows any input.
inline std::optional<receptive_field> seen_through(const receptive_field& before,
                                                   const sliding_window& window) {
  const axes* const all[] = {&before.size, &window.kernel, &window.stride, &window.dilation};
  std::size_t rank = 1;
  for (const axes* each : all) {
    rank = std::max(rank, each->size());
  }
  for (const axes* each : all) {
    if ((each->size() != 1 && each->size() != rank) ||
        *std::min_element(each->begin(), each->end()) < 1) {
      return std::nullopt;
    }
  }
  receptive_field out{std::string(window.name), {}, {}, before.depth + 1};
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const auto at = [&](const axes& values) { return static_cast<double>(along(values, axis)); };
    const double size =
        at(before.size) + (at(window.kernel) - 1) * at(window.dilation) * at(before.jump);
    const double jump = at(before.jump) * at(window.stride);
    if (std::max(size, jump) > 0x1p52) {
      return std::nullopt;
    }
    out.size.push_back(static_cast<std::int64_t>(size));
    out.jump.push_back(static_cast<std::int64_t>(jump));
  }
  return out;
}

inline std::string objection_to_window(fragment which) {
  return text({"The receptive field is not known from window ", which,
               " on: its kernel, stride and dilation must be at least 1, have as many axes as "
               "those before or one for all, and keep the field below 2^52."});
}

inline field_survey follow_chain(std::span<const sliding_window> windows, std::size_t max_depth) {
  field_survey out;
  receptive_field field;
  for (const sliding_window& window : windows) {
    const std::optional<receptive_field> next = seen_through(field, window);
    if (!next || field.depth == max_depth) {
      out.caveat = next ? too_deep : objection_to_window(field.depth + 1);
      break;
    }
    field = *next;
    out.fields.push_back(field);
  }
  return out;
}

} // namespace detail::structure

} // namespace tensorvigil
