#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <tensorvigil/analyze/diff/operand.hpp>
#include <tensorvigil/analyze/diff/reform.hpp>
#include <tensorvigil/io/failure.hpp>
#include <tensorvigil/io/tensor_file/stored_values.hpp>
#include <tensorvigil/stat/scan.hpp>

namespace tensorvigil::detail::diffing {

/// Measures what a trace would have, unless that is there already.
inline const digest& figures_of(specimen& tensor) {
  if (!tensor.figures) {
    constexpr need wanted = need::moments | need::fingerprint;
    tensor.figures = tensor.values ? digest::of(scan<wanted>(tensor.values->whole())) : digest{};
  }
  return *tensor.figures;
}

/// Reads an operand, and gives it the form that its mapping asks for.
class loader {
public:
  specimen tensor;
  std::optional<failure> error;
  std::string excuse; ///< why it cannot be compared, though nothing is wrong

  /// `other` is the shape of the other side, for a `tail`.
  explicit loader(const operand& from, const axes& other = {}) : name_(from.first().name) {
    if (from.pieces.size() == 1) {
      read(from.first(), tensor);
    } else {
      join(from.pieces, from.form->join.value_or(0));
    }
    for (std::size_t i = 0; from.form != nullptr && i < from.form->apply.size() && loaded(); ++i) {
      apply(from.form->apply[i], other);
    }
  }

  [[nodiscard]] bool loaded() const noexcept {
    return !error && excuse.empty();
  }

private:
  static constexpr const char* needs_values =
      "a trace has no values for the mapping to join, slice or permute";

  void read(const entry& from, specimen& out) {
    out = {from.layout, precision_of(from.layout.type)};
    if (const auto* const figures = std::get_if<digest>(&from.source)) {
      out.figures = *figures;
    } else if (const auto* const stored = std::get_if<stored_tensor>(&from.source)) {
      if (!stored->type) {
        excuse = text({"the dtype ", quoted{stored->foreign.name}, " is not read"});
        return;
      }
      const stored_values values(*stored);
      out.format = coarser(out.format, find_precision(stored->quantized_as));
      out.values = dense::copy_of(values);
      if (!out.values) {
        error = values.error().value_or(too_large());
      }
    }
  }

  void join(const series& pieces, std::int64_t along) {
    std::vector<specimen> parts(pieces.size());
    std::size_t axis = 0;
    for (std::size_t i = 0; i < parts.size(); ++i) {
      read(*pieces[i], parts[i]);
      excuse = parts[i].figures ? needs_values : excuse;
      if (!loaded()) {
        return;
      }
      axes& shape = parts[i].layout.shape;
      shape = padded(shape, i == 0 ? 0 : parts[0].layout.shape.size());
      const std::optional<std::size_t> reached = reach_axis(shape, along);
      axis = reached.value_or(0);
      tensor = i == 0 ? parts[0] : tensor;
      axes expected = tensor.layout.shape;
      expected[axis] = shape[axis];
      if (!reached || shape != expected ||
          parts[i].values->whole().type() != tensor.values->whole().type()) {
        error = {.reason = text({"the steps of ", quoted{name_}, " cannot be joined along axis ",
                                 along, ": one is ", tensorvigil::name_of(parts[0].layout.type),
                                 " ", parts[0].layout.shape, " and another ",
                                 tensorvigil::name_of(parts[i].layout.type), " ", shape, "."})};
        return;
      }
      tensor.layout.shape[axis] += i == 0 ? 0 : shape[axis];
    }
    concatenate(parts, axis);
  }

  void concatenate(const std::vector<specimen>& parts, std::size_t axis) {
    const dtype type = tensor.values->whole().type();
    tensor.values = dense::allocate({type, tensor.layout.shape});
    if (!tensor.values) {
      error = too_large();
      return;
    }
    std::uint64_t outer = tensor.values->size() == 0 ? 0 : 1;
    for (std::size_t before = 0; before < axis; ++before) {
      outer *= static_cast<std::uint64_t>(tensor.layout.shape[before]);
    }
    std::byte* next = tensor.values->storage();
    for (std::uint64_t index = 0; index < outer; ++index) {
      for (const specimen& part : parts) {
        const std::uint64_t count = part.values->size() / outer;
        std::memcpy(next, part.values->address(index * count), count * size_of(type));
        next += count * size_of(type);
      }
    }
  }

  void apply(const tensor_mapping::change& change, const axes& other) {
    const std::optional<window> part = changed(tensor.layout.shape, change, other);
    if (!part) {
      error = {.reason = text({"its ", name_of(change), " does not fit ", quoted{name_},
                               ", whose shape is then ", tensor.layout.shape, "."})};
      return;
    }
    const view outline(&other, dtype::u8, part->shape, part->strides);
    const bool same_values =
        outline.contiguous() && outline.size() == count_of(tensor.layout.shape);
    tensor.layout.shape = part->shape;
    if (!tensor.values) {
      excuse = same_values ? "" : needs_values;
    } else if (same_values) {
      tensor.values->reshape(part->shape);
    } else {
      tensor.values =
          dense::copy_of(view(tensor.values->address(static_cast<std::uint64_t>(part->offset)),
                              tensor.values->whole().type(), part->shape, part->strides));
      error = tensor.values ? std::nullopt : std::optional(too_large());
    }
  }

  [[nodiscard]] failure too_large() const {
    return {.reason = text({quoted{name_}, " does not fit in memory."})};
  }

  std::string name_;
};

} // namespace tensorvigil::detail::diffing
