#include "inspect/measure.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <future>
#include <thread>

#include <tensorvigil/core/decode.hpp>
#include <tensorvigil/stat/scan.hpp>

#include "console.hpp"

namespace tensorvigil::tool {
namespace {

/// A range of one tensor's values, in the file's order: what a thread takes at a time.
struct piece {
  std::size_t tensor = 0;
  std::uint64_t first = 0;
  std::uint64_t count = 0;
  measurement result = {};
  non_finite_counts row_major = {}; ///< for Fortran order, with positions in the whole tensor
};

/// The cuts depend on the tensor alone, and so the rounding does too.
std::vector<piece> cut(std::span<const stored_tensor> tensors) {
  constexpr std::uint64_t fewest_values = std::uint64_t{1} << 21U;
  constexpr std::uint64_t most_pieces = 1024;
  std::vector<piece> pieces;
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    const stored_tensor& tensor = tensors[index];
    const std::uint64_t length = tensor.storage.seekable
                                     ? std::max(fewest_values, tensor.count / most_pieces)
                                     : tensor.count;
    for (std::uint64_t first = 0; tensor.type && first < tensor.count; first += length) {
      pieces.push_back({index, first, std::min(length, tensor.count - first)});
    }
  }
  return pieces;
}

/// In Fortran order, the value that is stored first need not have the lowest index.
void locate_non_finite(const view& block, detail::fortran_walk walk, non_finite_counts& out) {
  std::vector<std::uint64_t> doubles(block.size());
  detail::decode(block.type(), block.data(), doubles.size(), doubles.data());
  for (const std::uint64_t bits : doubles) {
    const occurrences here{.count = 1, .first = walk.next()};
    const float_class kind = detail::f64_format::classify(bits);
    if (kind == float_class::nan) {
      out.nan.merge(here);
    } else if (kind == float_class::positive_infinity) {
      out.positive_infinity.merge(here);
    } else if (kind == float_class::negative_infinity) {
      out.negative_infinity.merge(here);
    }
  }
}

void scan_piece(const stored_tensor& tensor, piece& part, std::atomic<std::uint64_t>& bytes_done) {
  constexpr need figures = need::zeros | need::moments;
  statistics& total = part.result.found;
  const auto add = [&](const view& block) {
    const statistics found = scan<figures>(block);
    if (tensor.storage.fortran_order && found.non_finite.total() != 0) {
      locate_non_finite(block, {tensor.shape, part.first + total.count}, part.row_major);
    }
    total.merge(found);
    bytes_done += block.size() * size_of(block.type());
  };
  part.result.error = detail::read_as_stored(tensor, part.first, part.count, add);
}

void scan_all(std::span<const stored_tensor> tensors, std::span<piece> pieces, unsigned threads) {
  std::uint64_t bytes = 0;
  for (const piece& part : pieces) {
    bytes += part.count * size_of(*tensors[part.tensor].type);
  }
  std::atomic<std::size_t> next = 0;
  std::atomic<std::uint64_t> bytes_done = 0;
  const auto work = [&] {
    for (std::size_t index = next++; index < pieces.size(); index = next++) {
      scan_piece(tensors[pieces[index].tensor], pieces[index], bytes_done);
    }
  };
  std::vector<std::future<void>> workers(std::min<std::size_t>(threads, pieces.size()));
  for (std::future<void>& worker : workers) {
    worker = std::async(std::launch::async, work);
  }

  progress shown("Reading", bytes);
  for (std::future<void>& worker : workers) {
    while (worker.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) {
      shown.reached(bytes_done);
    }
    worker.get();
  }
}

} // namespace

std::vector<measurement> measure(std::span<const stored_tensor> tensors, unsigned threads) {
  std::vector<piece> pieces = cut(tensors);
  scan_all(tensors, pieces,
           threads != 0 ? threads : std::max(std::thread::hardware_concurrency(), 1U));

  std::vector<measurement> results(tensors.size());
  for (const piece& part : pieces) {
    measurement& whole = results[part.tensor];
    non_finite_counts row_major = whole.found.non_finite;
    whole.found.merge(part.result.found);
    if (tensors[part.tensor].storage.fortran_order) {
      row_major.merge(part.row_major, 0);
      whole.found.non_finite = row_major;
    }
    if (!whole.error) {
      whole.error = part.result.error;
    }
  }
  return results;
}

} // namespace tensorvigil::tool
