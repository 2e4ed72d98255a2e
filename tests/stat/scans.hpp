#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/core/statistics.hpp>
#include <tensorvigil/core/tensor_data.hpp>
#include <tensorvigil/simd/level.hpp>

#include "support/oracle.hpp"

namespace tensorvigil {
struct summary;
} // namespace tensorvigil

/// Compared with, so that a failed assertion prints the faults.
inline constexpr std::string_view no_faults;

// The kernels are slow to compile, so the tests share one file's instances of them. That file is
// not among the support files, because it must be built with each suite's flags.
namespace scans {

inline constexpr tv::need summary = tv::need::zeros | tv::need::moments;
inline constexpr tv::need need_sets[] = {tv::need::non_finite, tv::need::extrema, summary,
                                         tv::need::everything};

/// A dense tensor that arrives in pieces of `size` elements.
struct in_pieces {
  const oracle::tensor& whole;
  std::int64_t size;

  [[nodiscard]] tv::tensor_layout layout() const {
    return whole.view().layout();
  }
  void for_each_block(tv::block_sink sink) const {
    const auto total = static_cast<std::int64_t>(whole.size());
    for (std::int64_t first = 0; first < total; first += size) {
      sink(whole.part(first, std::min(size, total - first)));
    }
  }
};

/// `tv::scan` for one of the `need_sets`.
tv::statistics scan(tv::need needs, const tv::view& tensor,
                    const tv::channel_request& request = {});
tv::statistics scan_blocks(const tv::tensor_data& tensor, const tv::channel_request& request = {});
tv::statistics scan_in_pieces(const oracle::tensor& tensor, std::int64_t size,
                              const tv::channel_request& request = {});
tv::summary summarize(const tv::view& tensor);

std::vector<tv::simd::level> supported_levels();

class forced_level {
public:
  explicit forced_level(tv::simd::level which);
  forced_level(const forced_level&) = delete;
  forced_level& operator=(const forced_level&) = delete;
  ~forced_level();
};

std::string disagreements(const tv::statistics& found, const oracle::reference& truth,
                          tv::need needs = tv::need::everything);

/// What any need set, at any supported level, gets wrong about a tensor.
std::string faults(const oracle::tensor& tensor, const tv::channel_request& request = {});

} // namespace scans
