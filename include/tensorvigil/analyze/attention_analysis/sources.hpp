#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <vector>

#include <tensorvigil/analyze/attention_analysis/logit_terms.hpp>
#include <tensorvigil/analyze/attention_analysis/sample.hpp>
#include <tensorvigil/analyze/ops/family.hpp>

// The two ways to attention weights: reading them, and computing them as a fused op did.
namespace tensorvigil::detail::attention {

inline bool is_softmax(const op_call& call) noexcept {
  return ops::family_of(call.type) == ops::family::softmax && !matches("*log*|*Log*", call.type);
}

/// Whether a softmax looks like attention's, and not like a classifier's, a router's or a
/// sampler's.
inline bool attends(const op_call& call, const axes& shape) noexcept {
  if (!is_softmax(call) || shape.size() != 4) {
    return false;
  }
  // A softmax over the queries is attention with a mistake, which its row sums will show.
  const double axis = attribute(call, "dim", -1);
  const bool square = shape[2] == shape[3];
  return (axis == -1 || axis == 3 || (square && (axis == -2 || axis == 2))) &&
         (shape[1] > 1 || logit_terms(call, 1).has_mask());
}

/// Notes each line's largest logit, and takes the very low ones for masked.
inline void read_logits(const op_call& call, const logit_terms& terms, sample& taken) {
  const std::vector<double> logits = taken.read(*call.inputs[0].values);
  const double scale = attribute(call, "scale", 1);
  for (std::size_t i = 0; i < logits.size(); ++i) {
    if (!terms.has_mask() && hides(logits[i])) {
      taken.hidden[i] = 1;
    } else if (taken.hidden[i] == 0 && is_finite(logits[i])) {
      const double logit = scale * logits[i] + terms.bias(i);
      std::optional<double>& most = taken.max_logits[i / taken.size.length];
      most = std::max(most.value_or(logit), logit);
    }
  }
}

/// `weights` has two axes or more, and is not empty. `call` is the op that made it, if known.
inline std::optional<sample> read_weights(const tensor_data& weights, const op_call& call,
                                          const quota& most) {
  sample taken(grid::of(weights.layout().shape, most.heads_given), most);
  taken.weights = taken.read(weights);
  if (taken.weights.empty()) {
    return std::nullopt;
  }
  const std::size_t bytes = size_of(weights.layout().type);
  if (bytes < 4) {
    taken.tolerance = bytes == 2 ? 0.02 : 0.25;
  }
  if (is_softmax(call) && !call.inputs.empty()) {
    logit_terms terms(call, 1);
    const op_input& logits = call.inputs[0];
    if (terms.read(taken) && logits.values &&
        logits.values->layout().shape == weights.layout().shape) {
      read_logits(call, terms, taken);
    }
  }
  return taken;
}

/// Fills the weights with products of queries and keys, in one pass over the keys.
inline bool multiply(const std::vector<double>& queries, const tensor_data& keys, const grid& own,
                     sample& taken) {
  const std::uint64_t group = taken.size.heads / own.heads; // of queries' heads, for one of keys
  const std::uint64_t entries = taken.size.batch / own.batch;
  taken.weights.assign(taken.hidden.size(), 0);
  std::vector<double> key(own.length);
  std::size_t filled = 0;
  std::uint64_t done = 0;
  ops::for_each_value(keys, [&](double value) {
    key[filled++] = value;
    if (filled < key.size()) {
      return;
    }
    const std::uint64_t first_head = done / own.rows % own.heads * group;
    const std::size_t end = taken.line(std::min<std::size_t>(first_head + group, taken.heads), 0);
    for (std::size_t line = taken.line(first_head, 0); line < end; ++line) {
      const std::size_t at = line * own.rows + done % own.rows;
      if (taken.hidden[at] == 0 &&
          taken.rows[line % taken.rows.size()].entry / entries == done / own.rows / own.heads) {
        taken.weights[at] = std::inner_product(key.data(), key.data() + key.size(),
                                               queries.data() + line * key.size(), 0.0);
      }
    }
    filled = 0;
    ++done;
  });
  return done == own.batch * own.heads * own.rows;
}

/// Turns a line of products into weights. A line with a non-finite logit is left with that.
inline void normalise(std::size_t line, double scale, double cap, const logit_terms& terms,
                      sample& taken) {
  const std::size_t first = line * taken.size.length;
  const std::size_t end = first + taken.size.length;
  std::optional<double> most;
  for (std::size_t i = first; i < end; ++i) {
    if (taken.hidden[i] == 0) {
      double& logit = taken.weights[i];
      logit = (cap != 0 ? cap * std::tanh(scale * logit / cap) : scale * logit) + terms.bias(i);
      if (!is_finite(logit)) {
        return;
      }
      most = std::max(most.value_or(logit), logit);
    }
  }
  if (!most) {
    return;
  }
  taken.max_logits[line] = most;
  double sum =
      taken.has_sinks ? std::exp(terms.sink_logits()[line / taken.rows.size()] - *most) : 0;
  for (std::size_t i = first; i < end; ++i) {
    taken.weights[i] = taken.hidden[i] == 0 ? std::exp(taken.weights[i] - *most) : 0;
    sum += taken.weights[i];
  }
  for (std::size_t i = first; i < end; ++i) {
    taken.weights[i] /= sum;
  }
}

/// Empty if the op is of another kind, or its inputs are out of reach or do not fit each other.
inline std::optional<sample> recompute_weights(const op_call& call, const quota& most) {
  const auto is_matrices = [](const op_input& input) {
    return is_readable(input) && input.values->layout().shape.size() >= 2;
  };
  if (!matches("scaled_dot_product_attention|FLASH_ATTN_EXT", call.type) ||
      call.inputs.size() < 3 || !is_matrices(call.inputs[0]) || !is_matrices(call.inputs[1])) {
    return std::nullopt;
  }
  const tensor_data& queries = *call.inputs[0].values;
  const tensor_data& keys = *call.inputs[1].values;
  const grid asking = grid::of(queries.layout().shape, most.heads_given);
  const grid asked = grid::of(keys.layout().shape, most.heads_given);
  if (asking.length != asked.length || asking.heads % asked.heads != 0 ||
      asking.batch % asked.batch != 0) {
    return std::nullopt;
  }
  sample taken({asking.batch, asking.heads, asking.rows, asked.rows}, most);
  taken.recomputed = true;
  logit_terms terms(call, 3);
  const std::vector<double> rows = taken.read(queries);
  if (rows.empty() || !terms.read(taken)) {
    return std::nullopt;
  }
  taken.has_mask = false;                       // what is computed here cannot pass it
  if (attribute(call, "is_causal") == "True") { // LibTorch aligns the first query and the first key
    for (std::size_t i = 0; i < taken.hidden.size(); ++i) {
      query_row& row = taken.rows[i / asked.rows % taken.rows.size()];
      row.first_query = 0;
      taken.hidden[i] = i % asked.rows > row.query ? std::uint8_t{1} : taken.hidden[i];
    }
  }
  if (!multiply(rows, keys, asked, taken)) {
    return std::nullopt;
  }
  const double scale = attribute(call, "scale", 1 / std::sqrt(static_cast<double>(asked.length)));
  const double cap = attribute(call, "logit_softcap", 0);
  for (std::size_t line = 0; line < taken.lines(); ++line) {
    normalise(line, scale, cap, terms, taken);
  }
  return taken;
}

} // namespace tensorvigil::detail::attention
