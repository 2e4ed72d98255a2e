#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/attribution/result.hpp>
#include <tensorvigil/analyze/attribution/slice.hpp>
#include <tensorvigil/analyze/model_values.hpp>

namespace tensorvigil {

/// The self-attention of one sequence, after the softmax.
struct attention_maps {
  /// From the first layer to the last, each [heads, queries, keys] or [queries, keys]. Leading axes
  /// of extent 1, such as a batch's, may stay.
  std::vector<view> layers = {};
  std::int64_t query = -1; ///< the token to explain; a negative one counts from the end
  double residual = 0.5;   ///< the share of a token that passes by each layer's attention
  std::vector<std::string> tokens = {};
};

namespace detail::attributing {

inline std::int64_t keys_of(const view& layer) noexcept {
  return layer.rank() == 0 ? 0 : layer.shape()[layer.rank() - 1];
}

inline std::string objection_to(const attention_maps& maps) {
  const std::int64_t tokens = keys_of(maps.layers.front());
  for (std::size_t index = 0; index < maps.layers.size(); ++index) {
    const view& layer = maps.layers[index];
    if (!layer.valid()) {
      return text({"Layer ", index, " cannot be read: ", describe(layer.error()), "."});
    }
    const axes& shape = layer.shape();
    const std::size_t rank = shape.size();
    if (rank < 2 || layer.size() == 0 || shape[rank - 1] != tokens || shape[rank - 2] != tokens ||
        (rank > 3 && std::any_of(shape.begin(), shape.end() - 3, [](auto n) { return n != 1; }))) {
      return text({"Layer ", index, " has the shape ", shape,
                   ". Each must be [heads, tokens, tokens], of one sequence."});
    }
  }
  if (maps.query < -tokens || maps.query >= tokens) {
    return text({"`query` is ", maps.query, ", in a sequence of ", tokens, " tokens."});
  }
  if (!maps.tokens.empty() && std::cmp_not_equal(maps.tokens.size(), tokens)) {
    return text({"`tokens` has ", maps.tokens.size(), " entries for ", tokens, " tokens."});
  }
  const bool share = is_finite(maps.residual) && maps.residual >= 0 && maps.residual <= 1;
  return share ? "" : "`residual` must be from 0 to 1.";
}

/// A row may hold less than 1, as that of a padded query does. Rounding to 8 bits can add 1/8.
inline std::string objection_to_row(const std::vector<float>& row) {
  if (const auto bad = first_non_finite(row)) {
    return text({"has ", number_at(row, *bad), " at key ", *bad, "."});
  }
  const double least = *std::min_element(row.begin(), row.end());
  const double sum = std::accumulate(row.begin(), row.end(), 0.0);
  if (least < 0 || sum > 1.125) {
    return text({"has the sum ", sum, " and the least value ", least,
                 ". Pass the weights after the softmax."});
  }
  return {};
}

/// Takes the tokens' shares in the output of a layer back to its input. Gives any error.
inline std::string roll_back(view layer, double residual, std::vector<double>& shares) {
  while (layer.rank() > 3) {
    layer = slice(layer, 0);
  }
  const std::size_t heads = layer.rank() == 3 ? static_cast<std::size_t>(layer.shape()[0]) : 1;
  const double per_head = (1 - residual) / static_cast<double>(heads);
  std::vector<double> earlier(shares.size());
  for (std::size_t query = 0; query < shares.size(); ++query) {
    std::vector<double> mixed(shares.size());
    mixed[query] = residual;
    for (std::size_t head = 0; head < heads; ++head) {
      const view matrix = layer.rank() == 3 ? slice(layer, head) : layer;
      const std::vector<float> row = floats_of(slice(matrix, query));
      if (const std::string fault = objection_to_row(row); !fault.empty()) {
        return text({"head ", head, ", query ", query, " ", fault});
      }
      for (std::size_t key = 0; key < row.size(); ++key) {
        mixed[key] += per_head * row[key];
      }
    }
    const double sum = std::accumulate(mixed.begin(), mixed.end(), 0.0);
    for (std::size_t key = 0; key < mixed.size() && sum > 0; ++key) {
      earlier[key] += shares[query] * mixed[key] / sum;
    }
  }
  shares = std::move(earlier);
  return {};
}

} // namespace detail::attributing

/// The share of each input token in one token of the last layer, after Abnar and Zuidema: a row of
/// the product of the layers' matrices, each the mean over the heads mixed with the identity.
[[nodiscard]] inline attribution_result attention_rollout(const attention_maps& maps) {
  using namespace detail::attributing;
  using detail::text;
  constexpr const char* method = "attention_rollout";
  if (maps.layers.empty()) {
    return unavailable(method, "It needs the attention weights of each layer.");
  }
  if (const std::string objection = objection_to(maps); !objection.empty()) {
    return failed(method, objection);
  }
  const std::int64_t tokens = keys_of(maps.layers.front());
  const auto query = static_cast<std::size_t>((maps.query + tokens) % tokens);
  std::vector<double> shares(static_cast<std::size_t>(tokens));
  shares[query] = 1;
  for (std::size_t layer = maps.layers.size(); layer-- > 0;) {
    const std::string fault = roll_back(maps.layers[layer], maps.residual, shares);
    if (!fault.empty()) {
      return failed(method, text({"Layer ", layer, ", ", fault}));
    }
  }
  return {.method = method,
          .values = std::move(shares),
          .shape = axes(tokens),
          .feature_names = maps.tokens,
          .target = query,
          .notes = {text({"Token ", axes(query), ". Layers: ", maps.layers.size(), "."})}};
}

} // namespace tensorvigil
