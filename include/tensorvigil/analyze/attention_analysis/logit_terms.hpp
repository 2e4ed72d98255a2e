#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <tensorvigil/analyze/attention_analysis/sample.hpp>

namespace tensorvigil::detail::attention {

/// What an op adds to the products of queries and keys: a mask, ggml's ALiBi and its sinks.
class logit_terms {
public:
  /// The op's inputs from `first` on are the mask and the sinks, either of which may be missing.
  logit_terms(const op_call& call, std::size_t first) noexcept
      : max_bias_(attribute(call, "max_bias", 0)), ggml_(!attribute(call, "max_bias").empty()) {
    for (std::size_t i = first; i < call.inputs.size(); ++i) {
      const bool is_sinks = ggml_ && (i > first || call.inputs[i].kind == input_kind::weight);
      (is_sinks ? sinks_ : mask_) = &call.inputs[i];
    }
  }

  [[nodiscard]] bool has_mask() const noexcept {
    return mask_ != nullptr;
  }

  /// Reads them, and marks what the mask hides. False if they are out of reach.
  bool read(sample& taken) {
    taken.has_sinks = sinks_ != nullptr;
    if (sinks_ != nullptr && is_readable(*sinks_)) {
      sink_logits_ = ops::read_values(*sinks_->values, 0, taken.heads);
    }
    return (sinks_ == nullptr || sink_logits_.size() == taken.heads) &&
           (mask_ == nullptr || (is_readable(*mask_) && read_mask(*mask_->values, taken)));
  }

  /// For a weight that is not hidden.
  [[nodiscard]] double bias(std::size_t weight) const noexcept {
    return biases_.empty() ? 0 : biases_[weight];
  }

  /// One for each head, or none.
  [[nodiscard]] const std::vector<double>& sink_logits() const noexcept {
    return sink_logits_;
  }

private:
  bool read_mask(const tensor_data& mask, sample& taken) {
    const std::uint64_t keys = taken.size.length;
    const std::uint64_t length = ops::row_length(mask.layout().shape);
    const std::vector<double> values = taken.read(mask);
    if (values.empty() || (length != 1 && length != keys)) {
      return false;
    }
    const bool additive = is_floating(mask.layout().type);
    biases_.resize(additive ? taken.hidden.size() : 0);
    for (std::size_t line = 0; line < taken.lines(); ++line) {
      const double factor = slope(line / taken.rows.size(), taken.size.heads);
      for (std::size_t key = 0; key < keys; ++key) {
        const double value = values[line * length + key % length];
        const bool hidden = additive ? hides(value) : value == 0;
        taken.hidden[line * keys + key] = hidden ? 1 : 0;
        if (additive) {
          biases_[line * keys + key] = factor * value;
        }
      }
    }
    taken.has_mask = max_bias_ == 0; // ALiBi's distances may pass for a mask before their slope
    if (ggml_ && length == keys) {
      find_first_queries(mask, taken);
    }
    return true;
  }

  /// llama.cpp's keys run on past those in use, which end with the last query's own.
  static void find_first_queries(const tensor_data& mask, sample& taken) {
    const std::vector<double> last = taken.read(mask, taken.size.rows - 1);
    for (std::size_t row = 0; row < taken.rows.size() && !last.empty(); ++row) {
      std::uint64_t used = taken.size.length;
      while (used > taken.size.rows && hides(last[row * taken.size.length + used - 1])) {
        --used;
      }
      taken.rows[row].first_query =
          static_cast<std::int64_t>(used - std::min(used, taken.size.rows));
    }
  }

  /// ALiBi's geometric series over a power of two of heads; the others fall in between.
  [[nodiscard]] double slope(std::uint64_t head, std::uint64_t heads) const noexcept {
    const std::uint64_t whole = std::bit_floor(heads);
    const double rank =
        head < whole ? static_cast<double>(head + 1) : static_cast<double>(head - whole) + 0.5;
    return std::exp2(-max_bias_ * rank / static_cast<double>(whole));
  }

  double max_bias_;
  bool ggml_;
  const op_input* mask_ = nullptr;
  const op_input* sinks_ = nullptr;
  std::vector<double> biases_;
  std::vector<double> sink_logits_;
};

} // namespace tensorvigil::detail::attention
