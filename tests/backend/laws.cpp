#include "backend/laws.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>

#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/detect/non_finite.hpp>
#include <tensorvigil/pipeline/pipeline.hpp>

#include "support/captured_log.hpp"
#include "support/oracle.hpp"

namespace laws {
namespace {

constexpr tv::need measured = tv::need::zeros | tv::need::moments | tv::need::channels;

/// Compared with, so that a failed assertion prints the faults.
constexpr std::string_view no_faults;

using elements = std::vector<std::uint64_t>;

/// Appends a view's elements in row-major order, by plain index arithmetic.
void append(elements& out, const tv::view& tensor) {
  const std::size_t width = oracle::bytes_of(tensor.type());
  const tv::axes strides = tensor.strides();
  for (std::uint64_t position = 0; position < tensor.size(); ++position) {
    const tv::axes index = unravel(position, tensor.shape());
    const std::int64_t offset =
        std::inner_product(index.begin(), index.end(), strides.begin(), std::int64_t{0});
    std::memcpy(&out.emplace_back(), tensor.data() + offset * static_cast<std::int64_t>(width),
                width);
  }
}

oracle::tensor dense_zeros(tv::dtype type, const tv::axes& shape) {
  std::vector<std::int64_t> strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis-- > 1;) {
    strides[axis - 1] = strides[axis] * shape[axis];
  }
  return oracle::zeros(type, {shape.begin(), shape.end()}, strides);
}

/// Raises a finding about every tensor, and keeps what it was told.
struct every_tensor {
  static constexpr auto kind = tv::policy_kind::detector;
  static constexpr tv::need needs = measured;

  std::optional<tv::tensor_layout> layout;
  tv::statistics stats;

  void on_tensor(const tv::tensor_event& event, tv::reporter& report) {
    layout = event.layout;
    stats = event.stats;
    report.raise({.kind = "seen", .site = std::string(event.site.name)});
  }
};

/// Reads the tensor as any action would.
struct copy_tensor {
  static constexpr auto kind = tv::policy_kind::action;

  elements copy;
  const void* first_block = nullptr;

  void on_finding(const tv::finding& /*found*/, tv::incident& now) {
    now.tensor()->for_each_block([this](const tv::view& block) {
      first_block = copy.empty() ? block.data() : first_block;
      append(copy, block);
    });
  }
};

using witness = tv::pipeline<tv::backend::raw, tv::on<tv::detect::non_finite>,
                             tv::on<every_tensor, copy_tensor>>;

std::string disagreements(const tv::statistics& found, const oracle::reference& truth) {
  const tv::non_finite_counts& bad = found.non_finite;
  oracle::figures<double> figures{
      .count = found.count,
      .non_finite = {bad.nan.count, bad.positive_infinity.count, bad.negative_infinity.count},
      .first = {bad.nan.first, bad.positive_infinity.first, bad.negative_infinity.first},
      .zeros = found.zero_count(),
      .min = found.min(),
      .max = found.max(),
      .abs_max = found.abs_max(),
      .mean = found.mean(),
      .stddev = found.stddev(),
      .l2_norm = found.l2_norm()};
  if (found.has(tv::need::channels)) {
    figures.channels = std::vector<oracle::channel>();
    for (const tv::channel_counts& each : found.channels) {
      figures.channels->push_back({each.non_finite, each.zero, each.low, each.high});
    }
  }
  return oracle::disagreements(figures, truth, measured);
}

std::optional<tv::axes> first_non_finite(const elements& values, const tv::tensor_layout& layout) {
  for (std::size_t position = 0; position < values.size(); ++position) {
    if (!oracle::decode(layout.type, values[position]).finite) {
      return unravel(position, layout.shape);
    }
  }
  return std::nullopt;
}

std::optional<tv::axes> index_found(const witness& debug) {
  for (const tv::finding& found : debug.snapshot().findings) {
    if (found.kind != "seen") {
      return found.index;
    }
  }
  return std::nullopt;
}

/// Arithmetic may change a NaN's payload, so the bits are not compared.
bool same_values(tv::dtype type, const elements& found, const elements& truth) {
  return std::ranges::equal(found, truth, [type](std::uint64_t left, std::uint64_t right) {
    const oracle::element a = oracle::decode(type, left);
    const oracle::element b = oracle::decode(type, right);
    return a.kind == b.kind && a.value == b.value;
  });
}

} // namespace

const void* check(const sender& send, const tv::view& expected) {
  REQUIRE(expected.valid());
  elements values;
  append(values, expected);
  oracle::tensor truth = dense_zeros(expected.type(), expected.shape());
  for (std::size_t position = 0; position < values.size(); ++position) {
    truth.set(position, values[position]);
  }
  INFO(truth.description());

  // The second probe would see any change that the first one made to the tensor.
  const void* address = nullptr;
  for (const int axis : {-1, 0}) {
    INFO("channel axis " << axis);
    fixture::captured_log log;
    witness debug{log.sink()};
    send(debug, {.channel_axis = axis});

    const every_tensor& seen = debug.get<every_tensor>();
    const copy_tensor& action = debug.get<copy_tensor>();
    REQUIRE(seen.layout == expected.layout());
    CHECK(disagreements(seen.stats, oracle::reference_of(truth, {.axis = axis})) == no_faults);
    CHECK(index_found(debug) == first_non_finite(values, expected.layout()));
    CHECK(same_values(expected.type(), action.copy, values));
    address = action.first_block;
  }
  return address;
}

void check_skipped(const sender& send, tv::view_error reason) {
  fixture::captured_log log;
  witness debug{log.sink()};
  send(debug, {});
  CHECK_FALSE(debug.get<every_tensor>().layout.has_value());
  CHECK(debug.snapshot().skipped_probes == 1);
  CHECK(log.count(describe(reason)) == 1);
}

namespace cases {

std::vector<tv::axes> shapes(std::size_t rank) {
  if (rank == 0) {
    return {tv::axes()};
  }
  tv::axes small;
  tv::axes thin;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    small.push_back(axis + 1 == rank ? 7 : static_cast<std::int64_t>(2 + axis % 2));
    thin.push_back(axis == 0 ? 5 : 1);
  }
  tv::axes large = small;
  tv::axes empty = small;
  large[0] = 9000 / dense_zeros(tv::dtype::u8, small).strides.front() + 1;
  empty[0] = 0;
  return {small, large, thin, empty};
}

void for_each_sample(tv::dtype type, const tv::axes& shape,
                     const std::function<void(const tv::view&)>& use) {
  oracle::tensor sample = dense_zeros(type, shape);
  const auto try_sample = [&] {
    const std::vector before(sample.bytes.begin(), sample.bytes.end());
    use(sample.view());
    const bool unchanged = sample.bytes == before;
    CHECK(unchanged);
  };

  oracle::random_source random(sample.size());
  for (std::uint64_t position = 0; position < sample.size(); ++position) {
    sample.set(position, oracle::encode(type, position % 11 == 2 ? 0 : 5 + 20 * random.bell()));
  }
  try_sample();
  if (!is_floating(type) || sample.size() == 0) {
    return;
  }

  // These put the first of them elsewhere by rows than by columns, and in a later block.
  using enum tv::float_class;
  constexpr tv::float_class kinds[] = {nan, negative_infinity, positive_infinity};
  const std::uint64_t first = std::min(sample.size() / 4 + 2, sample.size() - 1);
  for (std::uint64_t position = first, i = 0; position < sample.size(); position += ++i + 1) {
    sample.set(position, oracle::pattern_of(type, kinds[i % 3]));
  }
  try_sample();
}

tv::view same(const tv::view& tensor) {
  return tensor;
}

tv::view transposed(const tv::view& matrix) {
  const tv::axes& shape = matrix.shape();
  return {matrix.data(), matrix.type(), {shape[1], shape[0]}, {1, shape[1]}};
}

tv::view sliced(const tv::view& matrix) {
  return {matrix.data() + 8 * size_of(matrix.type()), matrix.type(), {4, 3}, {7, 2}};
}

tv::view broadcast(const tv::view& row) {
  return {row.data(), row.type(), {3, 7}, {0, 1}};
}

void check_derived(const sender& send, const tv::view& expected, read where) {
  const void* address = check(send, expected);
  if (where == read::in_place && expected.size() != 0) {
    CHECK(address == expected.data());
  }
}

} // namespace cases

} // namespace laws
