#pragma once

#include <algorithm>

#include <tensorvigil/analyze/ops/factors.hpp>
#include <tensorvigil/analyze/ops/inquiry.hpp>

// What an op made of an input that was not finite.
namespace tensorvigil::detail::ops {

/// Whether the input's row that went into the output's first NaN is -Inf from end to end.
inline bool row_is_masked(const inquiry& seen, const operand& input) {
  const auto position = matching_position(seen.index(), input.layout.shape);
  const std::uint64_t length = row_length(input.layout.shape);
  if (input.values == nullptr || !position || length < 2) {
    return false;
  }
  const auto row = read_values(*input.values, *position / length * length, length);
  return !row.empty() && std::ranges::all_of(row, [](double value) {
    return classify(value) == float_class::negative_infinity;
  });
}

/// The inputs hold infinities but no NaN, so this op made the NaN.
inline diagnosis nan_from_infinity(const inquiry& seen, const operand& culprit) {
  const bool only_masks = std::ranges::none_of(seen.inputs, &operand::spoiled);
  const bool is_mask = &culprit - seen.inputs.data() >= 3; // after queries, keys and values
  if ((seen.op == family::softmax && only_masks) || (seen.op == family::attention && is_mask) ||
      (seen.op == family::add && row_is_masked(seen, seen.inputs[0]) && only_masks)) {
    return masked_row();
  }
  if (seen.op == family::softmax || seen.op == family::add) {
    return {mechanism::inf_minus_inf, "It took Inf - Inf, which is NaN."};
  }
  if (seen.op == family::multiply) {
    return {mechanism::zero_times_inf,
            "It took 0 * Inf, which is NaN. To apply a mask, select values; do not multiply."};
  }
  return {};
}

inline diagnosis handed_on(const inquiry& seen, const operand& culprit) {
  if (culprit.kind == input_kind::weight) {
    return {mechanism::bad_weight, "Check how that weight was loaded, converted or last updated."};
  }
  const bool made_nan = seen.gave_nan() && culprit.bad.nan.count == 0;
  if (diagnosis out = made_nan ? nan_from_infinity(seen, culprit) : diagnosis{};
      out.mechanism != mechanism::unknown) {
    return out;
  }
  if (!culprit.spoiled()) {
    return {mechanism::stray_mask,
            "If that is a mask, only a softmax, a maximum or a selection can consume it."};
  }
  diagnosis out{culprit.kind == input_kind::cache ? mechanism::bad_cache : mechanism::bad_input};
  out.slot = slot_of(culprit, seen.op, seen.inputs);
  if (out.slot) {
    out.sentences = text({"That is slot ", *out.slot,
                          ". A mask does not hide it, as NaN - Inf and 0 * NaN are NaN: if the "
                          "slot is unused, clear the cache when it is made and when slots are "
                          "freed."});
  }
  return out;
}

inline diagnosis from_non_finite(const inquiry& seen, const operand& culprit) {
  diagnosis out = handed_on(seen, culprit);
  out.input = &culprit;
  return out;
}

} // namespace tensorvigil::detail::ops
