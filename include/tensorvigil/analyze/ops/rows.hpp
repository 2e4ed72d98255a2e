#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include <tensorvigil/analyze/ops/values.hpp>

namespace tensorvigil::detail::ops {

/// The values of a block from a row-major position on.
inline void read_span(const view& block, std::uint64_t first, std::span<double> out) noexcept {
  const auto width = static_cast<std::int64_t>(size_of(block.type()));
  const axes strides = block.strides();
  const std::int64_t step = strides.empty() ? 0 : strides[strides.size() - 1] * width;
  const std::uint64_t length = row_length(block.shape());
  for (std::size_t done = 0; done < out.size();) {
    const axes index = unravel(first + done, block.shape());
    std::int64_t at =
        width * std::inner_product(index.begin(), index.end(), strides.begin(), std::int64_t{0});
    const std::uint64_t end =
        std::min<std::uint64_t>(out.size(), done + length - (first + done) % length);
    for (; done < end; ++done, at += step) {
      out[done] = value_of(block.type(), block.data() + at);
    }
  }
}

/// Some rows of the last axis, one after another, in one pass over the tensor's blocks. They may
/// come in any order, and repeat. Empty if the blocks do not make up the tensor.
inline std::vector<double> read_rows(const tensor_data& tensor,
                                     std::span<const std::uint64_t> rows) {
  const std::uint64_t length = row_length(tensor.layout().shape);
  std::vector<std::size_t> order(rows.size());
  std::iota(order.begin(), order.end(), std::size_t{0});
  std::ranges::sort(order, {}, [&](std::size_t i) { return rows[i]; });

  std::vector<double> out(rows.size() * length);
  std::uint64_t passed = 0;
  std::size_t finished = 0;
  tensor.for_each_block([&](const view& block) {
    const std::uint64_t end = passed + block.size();
    for (std::size_t i = finished; i < order.size() && rows[order[i]] * length < end; ++i) {
      const std::uint64_t begin = rows[order[i]] * length;
      const std::uint64_t from = std::max(begin, passed);
      const std::uint64_t to = std::min(begin + length, end);
      read_span(block, from - passed,
                std::span(out).subspan(order[i] * length + from - begin, to - from));
      finished += to == begin + length ? 1 : 0;
    }
    passed = end;
  });
  out.resize(finished == rows.size() ? out.size() : 0);
  return out;
}

} // namespace tensorvigil::detail::ops
