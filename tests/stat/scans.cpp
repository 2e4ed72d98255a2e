#include "stat/scans.hpp"

#include <algorithm>
#include <cassert>

#include <tensorvigil/stat/scan.hpp>
#include <tensorvigil/stat/summarize.hpp>

namespace scans {

tv::statistics scan(tv::need needs, const tv::view& tensor, const tv::channel_request& request) {
  if (needs == tv::need::non_finite) {
    return tv::scan<tv::need::non_finite>(tensor, request);
  }
  if (needs == tv::need::extrema) {
    return tv::scan<tv::need::extrema>(tensor, request);
  }
  if (needs == summary) {
    return tv::scan<summary>(tensor, request);
  }
  assert(needs == tv::need::everything);
  return tv::scan(tensor, request);
}

tv::statistics scan_blocks(const tv::tensor_data& tensor, const tv::channel_request& request) {
  return tv::scan(tensor, request);
}

tv::statistics scan_in_pieces(const oracle::tensor& tensor, std::int64_t size,
                              const tv::channel_request& request) {
  return scan_blocks(in_pieces{tensor, size}, request);
}

tv::summary summarize(const tv::view& tensor) {
  return tv::summarize(tensor);
}

std::vector<tv::simd::level> supported_levels() {
  std::vector<tv::simd::level> levels;
  for (const tv::simd::level which : tv::simd::all_levels) {
    if (tv::simd::supported(which)) {
      levels.push_back(which);
    }
  }
  return levels;
}

forced_level::forced_level(tv::simd::level which) {
  [[maybe_unused]] const bool forced = tv::simd::force_level(which);
  assert(forced);
}

forced_level::~forced_level() {
  tv::simd::reset_level();
}

std::string disagreements(const tv::statistics& found, const oracle::reference& truth,
                          tv::need needs) {
  const tv::non_finite_counts& bad = found.non_finite;
  oracle::figures<double> figures{
      .count = found.count,
      .non_finite = {bad.nan.count, bad.positive_infinity.count, bad.negative_infinity.count},
      .first = {bad.nan.first, bad.positive_infinity.first, bad.negative_infinity.first},
      .zeros = found.zero_count(),
      .subnormals = found.subnormal_count(),
      .min = found.min(),
      .max = found.max(),
      .abs_max = found.abs_max(),
      .mean = found.mean(),
      .stddev = found.stddev(),
      .l2_norm = found.l2_norm(),
      .l1_norm = found.l1_norm(),
      .mean_abs = found.mean_abs(),
      .skewness = found.skewness(),
      .kurtosis = found.kurtosis()};
  if (found.has(tv::need::histogram)) {
    figures.histogram_count = found.distribution.count();
  }
  if (found.has(tv::need::channels)) {
    figures.channels = std::vector<oracle::channel>();
    for (const tv::channel_counts& each : found.channels) {
      figures.channels->push_back({each.non_finite, each.zero, each.low, each.high});
    }
  }
  return oracle::disagreements(figures, truth, needs);
}

std::string faults(const oracle::tensor& tensor, const tv::channel_request& request) {
  const oracle::reference truth = oracle::reference_of(tensor, request);
  std::string report;
  for (const tv::simd::level which : supported_levels()) {
    const forced_level forced(which);
    for (const tv::need needs : need_sets) {
      const std::string wrong = disagreements(scan(needs, tensor.view(), request), truth, needs);
      if (!wrong.empty()) {
        report.append(tensor.description()).append("; ").append(name_of(which));
        report.append(", needs ").append(std::to_string(static_cast<unsigned>(needs)));
        report.append(":\n").append(wrong);
      }
    }
  }
  return report;
}

} // namespace scans
