#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include <tensorvigil/analyze/ops/rows.hpp>
#include <tensorvigil/core/float_format.hpp>
#include <tensorvigil/core/op_call.hpp>

namespace tensorvigil::detail::attention {

/// The extents of a tensor of weights, or of the queries or keys that make them.
struct grid {
  std::uint64_t batch = 1;
  std::uint64_t heads = 1;
  std::uint64_t rows = 1;
  std::uint64_t length = 1;

  /// The shape has two axes or more. With three, the first holds `heads_given` heads of each entry.
  static grid of(const axes& shape, std::uint64_t heads_given) noexcept {
    const std::size_t rank = shape.size();
    const auto extent = [&](std::size_t axis) { return static_cast<std::uint64_t>(shape[axis]); };
    grid out{1, rank > 2 ? extent(rank - 3) : 1, extent(rank - 2), extent(rank - 1)};
    for (std::size_t axis = 0; axis + 3 < rank; ++axis) {
      out.batch *= extent(axis);
    }
    if (rank == 3 && heads_given != 0 && out.heads % heads_given == 0) {
      out.batch = out.heads / heads_given;
      out.heads = heads_given;
    }
    return out;
  }
};

/// How much of a tensor to read.
struct quota {
  std::uint64_t rows;
  std::uint64_t heads;
  std::uint64_t heads_given; ///< as in `grid::of`
  std::uint64_t visit;       ///< moves the rows on, so that each has its turn
};

struct query_row {
  std::uint64_t entry; ///< of the batch
  std::uint64_t query;
  std::int64_t first_query; ///< the key at which the entry's queries begin
};

/// The same few rows of each head. A line is one head's row.
struct sample {
  sample(const grid& whole, const quota& most)
      : size(whole), heads(std::min(whole.heads, most.heads)) {
    constexpr std::uint64_t max_weights = std::uint64_t{1} << 21U;
    const std::uint64_t all = size.batch * size.rows;
    const std::uint64_t affordable = max_weights / std::max<std::uint64_t>(heads * size.length, 1);
    const std::uint64_t count = std::min({all, most.rows, std::max<std::uint64_t>(affordable, 1)});
    const auto cached = static_cast<std::int64_t>(size.length - std::min(size.length, size.rows));
    rows.reserve(count);
    for (std::uint64_t i = 0; i < count; ++i) {
      const std::uint64_t begin = i * all / count;
      // Adding i keeps a stride of whole sequences from meeting the same query in each.
      const std::uint64_t at = begin + (most.visit + i) % ((i + 1) * all / count - begin);
      rows.push_back({at / size.rows, at % size.rows, cached});
    }
    hidden.resize(lines() * size.length);
    max_logits.resize(lines());
  }

  [[nodiscard]] std::size_t lines() const noexcept {
    return heads * rows.size();
  }

  [[nodiscard]] std::size_t line(std::size_t head, std::size_t row) const noexcept {
    return head * rows.size() + row;
  }

  [[nodiscard]] std::span<const double> weights_of(std::size_t which) const noexcept {
    return std::span(weights).subspan(which * size.length, size.length);
  }

  /// Each line's row of a tensor, which may be broadcast over the batch, the heads or the queries.
  /// With `query`, that row of each entry is read instead.
  [[nodiscard]] std::vector<double> read(const tensor_data& tensor,
                                         std::optional<std::uint64_t> query = {}) const {
    const axes& shape = tensor.layout().shape;
    const grid own = shape.size() < 2 ? grid{} : grid::of(shape, size.heads);
    std::vector<std::uint64_t> wanted(lines());
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      const query_row& row = rows[i % rows.size()];
      wanted[i] = (row.entry % own.batch * own.heads + i / rows.size() % own.heads) * own.rows +
                  query.value_or(row.query) % own.rows;
    }
    return ops::read_rows(tensor, wanted);
  }

  grid size;
  std::size_t heads; ///< the first ones
  std::vector<query_row> rows;
  std::vector<double> weights;
  std::vector<std::uint8_t> hidden; ///< for each weight, whether the op's inputs mask it
  std::vector<std::optional<double>> max_logits;
  bool has_mask = false;   ///< the op was given one, so a weight behind it is a leak
  bool has_sinks = false;  ///< a learned logit takes a part of each row, which then sums to less
  bool recomputed = false; ///< the weights are not the engine's own
  double tolerance = 1e-3; ///< of a row's sum
};

/// Whether a mask's or a logit's value stands for "not this key". Models add -1e4 or less.
inline bool hides(double value) noexcept {
  return is_finite(value) ? value <= -9e3 : classify(value) == float_class::negative_infinity;
}

inline bool is_readable(const op_input& input) noexcept {
  return input.values && outline_of(*input.values).size() != 0;
}

inline std::string_view attribute(const op_call& call, std::string_view name) noexcept {
  const auto found = std::ranges::find(call.attributes, name, &op_attribute::name);
  return found != call.attributes.end() ? std::string_view(found->value) : std::string_view();
}

inline double attribute(const op_call& call, std::string_view name, double otherwise) noexcept {
  const std::string_view given = attribute(call, name);
  double value = 0;
  const bool read =
      std::from_chars(given.data(), given.data() + given.size(), value).ec == std::errc{};
  return read ? value : otherwise;
}

} // namespace tensorvigil::detail::attention
