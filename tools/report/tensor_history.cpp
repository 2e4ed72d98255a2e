#include "report/tensor_history.hpp"

#include <algorithm>

namespace tensorvigil::tool::page {
namespace {

constexpr int digits = 4;

/// Empty if no value is finite: the norm of nothing is not a norm of 0.
std::optional<double> norm_of(const tensor_row& row) {
  return row.count && row.count == row.non_finite ? std::nullopt : row.l2_norm;
}

} // namespace

void tensor_history::latest::take(const moment& when, std::optional<double> measured) noexcept {
  // Rows with a time come in its order. Of the others, only the step tells which is later.
  if (measured && (when.time || when.step >= step)) {
    value = measured;
    step = when.step;
  }
}

void tensor_history::add(const moment& when, const tensor_row& row, std::size_t sites) {
  add_to_table(when, row);
  if (when.step) {
    add_to_charts(when, row, sites);
  }
}

void tensor_history::add_to_table(const moment& when, const tensor_row& row) {
  ++probes_;
  if (!row.dtype.empty() && row.dtype != dtype_) {
    dtype_ = abridged(row.dtype);
  }
  if (row.shape && !(shape_ && std::ranges::equal(*shape_, *row.shape))) {
    shape_.emplace(row.shape->begin(), row.shape->end());
  }
  if (row.non_finite) {
    const bool some = *row.non_finite > 0;
    faults_ = faults_.value_or(0) + (some && !row.expected ? 1 : 0);
    expected_ += some && row.expected ? 1 : 0;
  }
  if (row.min && row.max) {
    min_ = std::min(min_.value_or(*row.min), *row.min);
    max_ = std::max(max_.value_or(*row.max), *row.max);
  }
  mean_.take(when, row.mean);
  stddev_.take(when, row.stddev);
  norm_.take(when, norm_of(row));
  if (row.zeros && row.count > 0U) {
    zero_share_.take(when, static_cast<double>(*row.zeros) / static_cast<double>(*row.count));
  }
}

void tensor_history::add_to_charts(const moment& when, const tensor_row& row, std::size_t sites) {
  const std::uint64_t step = *when.step;
  charts& tracks = by_phase_[when.phase];
  const std::size_t capacity = points.share(sites * by_phase_.size());
  if (row.min && row.max) {
    tracks.range.add(step, *row.min, *row.max, capacity);
  }
  if (row.non_finite > 0U) {
    tracks.range.add_non_finite(step, row.expected, capacity);
  }
  if (const std::optional<double> norm = norm_of(row)) {
    tracks.norm.add(step, *norm, *norm, capacity);
  }
  if (row.distribution && row.distribution->count() > 0) {
    distributions_.at(step, snapshots.share(sites))
        .offer(step, *row.distribution, row.distribution_scale);
  }
}

void tensor_history::write(json_stream& out, std::size_t sites) {
  out.open('{').key("name").text(name_).key("role").text(name_of(role_)).key("dtype").text(dtype_);
  if (shape_) {
    std::string extents;
    for (const std::int64_t extent : *shape_) {
      extents += (extents.empty() ? "" : ", ") + std::to_string(extent);
    }
    out.key("shape").text('[' + extents + ']');
  }
  out.key("probes").whole(probes_);
  if (faults_) {
    out.key("faults").whole(*faults_).key("expected").whole(expected_);
  }
  out.key("min").number(min_, digits).key("max").number(max_, digits);
  out.key("mean").number(mean_.value, digits).key("stddev").number(stddev_.value, digits);
  out.key("norm").number(norm_.value, digits).key("zeros").number(zero_share_.value, digits);
  out.key("phases").open('[');
  for (auto& [during, tracks] : by_phase_) {
    const std::size_t capacity = points.share(sites * by_phase_.size());
    out.open('{').key("phase").text(name_of(during));
    tracks.range.write(out.key("range"), capacity, digits);
    tracks.norm.write(out.key("norm"), capacity, digits);
    out.close('}');
  }
  out.close(']');
  distributions_.write(out.key("histograms"), snapshots.share(sites), digits);
  out.close('}');
}

} // namespace tensorvigil::tool::page
