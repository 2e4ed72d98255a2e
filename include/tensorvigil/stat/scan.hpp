#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/need.hpp>
#include <tensorvigil/core/run_reader.hpp>
#include <tensorvigil/core/statistics.hpp>
#include <tensorvigil/core/tensor_data.hpp>
#include <tensorvigil/core/view.hpp>
#include <tensorvigil/stat/reorder.hpp>
#include <tensorvigil/stat/scanner.hpp>

namespace tensorvigil {

namespace detail::inline TENSORVIGIL_FLAGS {

template <need Needs>
TENSORVIGIL_NOINLINE void scan_in_row_order(statistics& out, const view& tensor,
                                            const channel_request& request, need allowed) {
  scanner<Needs> scan(out, tensor, request, allowed);
  run_reader reader(tensor);
  for (run next = reader.next(); next.count != 0; next = reader.next()) {
    scan.add(next);
  }
}

/// Corrects first positions that were found in `distinct`, perhaps in another order than its own.
TENSORVIGIL_COLD inline void relocate(non_finite_counts& counts, const view& distinct,
                                      bool same_order, const axes& shape) {
  if (!same_order) {
    statistics ordered;
    scan_in_row_order<need::non_finite>(ordered, distinct, {}, need::nothing);
    counts = ordered.non_finite;
  }
  for (occurrences* kind : {&counts.nan, &counts.positive_infinity, &counts.negative_infinity}) {
    kind->first = ravel(unravel(kind->first, distinct.shape()), shape);
  }
}

/// Not inlined, so that its arithmetic stays inside the caller's floating-point environment.
TENSORVIGIL_COLD inline void repeat_record(statistics& out, std::uint64_t times) noexcept {
  out.repeat(times);
}

template <need Needs>
TENSORVIGIL_NOINLINE void scan_strided(statistics& out, const view& tensor, channel_request request,
                                       need allowed) {
  std::size_t kept = max_rank;
  if constexpr (includes(Needs, need::channels)) {
    kept = channel_axis(tensor.shape(), request.axis).value_or(max_rank);
  }
  const view distinct = without_broadcast(tensor, kept);
  const reordered cheapest = in_memory_order(distinct, kept);
  request.axis = static_cast<int>(cheapest.kept);
  scan_in_row_order<Needs>(out, cheapest.tensor, request, allowed);

  if (includes(Needs, need::channels) && cheapest.kept_reversed) {
    for (std::size_t low = 0, high = out.channels.size(); low + 1 < high; ++low, --high) {
      std::swap(out.channels[low], out.channels[high - 1]);
      if (out.has(need::channel_moments)) {
        std::swap(out.channel_moments[low], out.channel_moments[high - 1]);
      }
    }
  }
  if (includes(Needs, need::sample) && out.sample) {
    out.sample->complete = out.sample->count == tensor.size() && cheapest.same_order;
  }
  if (out.non_finite.total() != 0) {
    relocate(out.non_finite, distinct, cheapest.same_order, tensor.shape());
  }
  if (distinct.size() != tensor.size()) {
    const ieee_environment environment;
    repeat_record(out, tensor.size() / distinct.size());
  }
}

/// Whether a view is small, contiguous and finite. For the guard, such a tensor needs no record,
/// whose making would take longer than the check.
TENSORVIGIL_INLINE bool small_and_finite(const view& tensor) noexcept {
  return tensor.contiguous() && tensor.size() - 1 < block_size && is_floating(tensor.type()) &&
         all_finite(packed(tensor.type()), tensor.data(), tensor.size() * size_of(tensor.type()));
}

/// Fills an empty record, reusing its storage. If the tensor cannot be read, it stays empty.
template <need Needs>
TENSORVIGIL_INLINE view_error scan_into(statistics& out, const view& tensor,
                                        const channel_request& request, need allowed) {
  if (!tensor.valid()) [[unlikely]] {
    return tensor.error();
  }
  if constexpr (Needs == need::nothing) {
    out.count = tensor.size();
  } else if (tensor.contiguous()) [[likely]] {
    scanner<Needs>(out, tensor, request, allowed).add({tensor.data(), tensor.size()});
  } else if (includes(Needs, need::fingerprint) && includes(allowed, need::fingerprint)) {
    scan_in_row_order<Needs>(out, tensor, request, allowed);
  } else {
    scan_strided<Needs>(out, tensor, request, allowed);
  }
  return view_error::none;
}

template <need Needs>
view_error scan_into(statistics& out, const tensor_data& tensor, const channel_request& request,
                     need allowed) {
  const view outline = outline_of(tensor);
  if (Needs == need::nothing || !outline.valid()) {
    return scan_into<need::nothing>(out, outline, request, allowed);
  }
  scanner<Needs> scan(out, outline, request, allowed);
  const auto add = [&](run values) {
    scan.add(values);
    return true;
  };
  if (!for_each_run(tensor, add)) {
    out.clear();
    return view_error::broken_blocks;
  }
  return view_error::none;
}

} // namespace detail::inline TENSORVIGIL_FLAGS

inline namespace TENSORVIGIL_FLAGS {

/// Measures what `Needs` asks for, in one pass. Of an invalid tensor, nothing is measured.
template <need Needs = need::everything, class Tensor>
  requires std::same_as<Tensor, view> || block_source<Tensor>
statistics scan(const Tensor& tensor, const channel_request& channels = {}) {
  statistics result;
  detail::scan_into<Needs>(result, tensor, channels, Needs);
  return result;
}

/// Empty if the tensor is not valid.
template <class Tensor>
  requires std::same_as<Tensor, view> || block_source<Tensor>
std::optional<fingerprint> fingerprint_of(const Tensor& tensor) {
  return scan<need::fingerprint>(tensor).fingerprint;
}

} // namespace TENSORVIGIL_FLAGS

} // namespace tensorvigil
