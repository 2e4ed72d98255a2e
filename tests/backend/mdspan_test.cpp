#include <algorithm>
#include <array>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <experimental/mdspan>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/backend/mdspan.hpp>

#include "backend/laws.hpp"

namespace stdex = std::experimental;
using tv::backend::mdspan;
using enum laws::read;

namespace {

using two_axes = stdex::dextents<int, 2>;

template <class T, std::size_t Rank>
auto span_of(const tv::view& values) {
  std::array<std::int64_t, Rank> shape = {};
  std::ranges::copy(values.shape(), shape.begin());
  return stdex::mdspan<const T, stdex::dextents<int, Rank>>(laws::elements_of<T>(values), shape);
}

auto strided(const float* first, two_axes shape, std::array<int, 2> strides) {
  return stdex::mdspan(first, stdex::layout_stride::mapping(shape, strides));
}

/// The lower triangle of a symmetric matrix, row by row.
struct layout_packed {
  template <class Extents>
  struct mapping {
    using extents_type = Extents;
    Extents shape;

    [[nodiscard]] const Extents& extents() const {
      return shape;
    }
    int operator()(int row, int column) const {
      const int longer = std::max(row, column);
      return longer * (longer + 1) / 2 + std::min(row, column);
    }
  };
};

/// Strided or not, as it pleases, and starting at the last element.
struct layout_backwards {
  template <class Extents>
  struct mapping {
    using extents_type = Extents;
    Extents shape;
    bool strided;

    [[nodiscard]] const Extents& extents() const {
      return shape;
    }
    int operator()(int index) const {
      return shape.extent(0) - 1 - index;
    }
    [[nodiscard]] bool is_strided() const {
      return strided;
    }
    [[nodiscard]] int stride(std::size_t /*axis*/) const {
      return strided ? -1 : 0;
    }
  };
};

/// Nothing in its types tells it from the default accessor.
struct every_other : stdex::default_accessor<const float> {
  static const float& access(const float* first, std::size_t offset) {
    return first[2 * offset];
  }
};

/// A library's own span, whose default is not the standard's.
template <class T, class Extents, class Layout = stdex::layout_right, class Accessor = every_other>
struct sparse_span : stdex::mdspan<T, Extents, Layout, Accessor> {
  using stdex::mdspan<T, Extents, Layout, Accessor>::mdspan;
};

struct dequantizing {
  using element_type = const float;
  using reference = float;
  using data_handle_type = const std::int8_t*;
  using offset_policy = dequantizing;

  float scale;

  [[nodiscard]] float access(const std::int8_t* first, std::size_t offset) const {
    return scale * static_cast<float>(first[offset]);
  }
};

constexpr float six[] = {1, 2, 3, 4, 5, 6};

} // namespace

TEST_CASE("the mdspan backend obeys the laws, in place") {
  laws::suite(mdspan{}, tv::dtype::f64, span_of<double, 0>).dense(0, in_place);
  laws::suite(mdspan{}, tv::dtype::f16, span_of<tv::float16, 3>).dense(3, in_place);

  const laws::suite suite(mdspan{}, tv::dtype::f32, span_of<float, 2>);
  suite.dense(2, in_place);
  suite.transposed(
      [](const auto& x) {
        using by_columns = stdex::mdspan<const float, two_axes, stdex::layout_left>;
        return by_columns(x.data_handle(), x.extent(1), x.extent(0));
      },
      in_place);
  suite.sliced([](const auto& x) { return strided(x.data_handle() + 8, two_axes(4, 3), {7, 2}); },
               in_place);
}

TEST_CASE("an mdspan with a layout of its own is read through its mapping") {
  using square = stdex::extents<int, 3, 3>;
  const float symmetric[] = {1, 2, 4, 2, 3, 5, 4, 5, 6};
  const stdex::mdspan<const float, square, layout_packed> packed(six, {square()});
  laws::check<mdspan>(packed, {symmetric, {3, 3}});

  using row = stdex::extents<int, 6>;
  using backwards = stdex::mdspan<const float, row, layout_backwards>;
  const tv::view reversed(six + 5, {6}, {-1});
  CHECK(laws::check<mdspan>(backwards(six, {row(), true}), reversed) == six + 5);
  laws::check<mdspan>(backwards(six, {row(), false}), reversed);
}

TEST_CASE("an mdspan with an accessor of its own is read through it") {
  using row = stdex::extents<int, 3>;
  laws::check<mdspan>(stdex::mdspan<const float, row, stdex::layout_right, every_other>(six),
                      {six, {3}, {2}});
  laws::check<mdspan>(sparse_span<const float, row>(six), {six, {3}, {2}});
  laws::check<mdspan>(stdex::mdspan<const volatile float, row>(six), {six, {3}});

  const std::int8_t quantized[] = {2, 4, 6};
  const stdex::mdspan<const float, row, stdex::layout_right, dequantizing> scaled(quantized, {},
                                                                                  {0.5F});
  laws::check<mdspan>(scaled, {six, {3}});
}

TEST_CASE("an mdspan of rank 9 is read as a flat one") {
  using deep = stdex::extents<int, 2, 1, 1, 1, 1, 1, 1, 1, 3>;
  const float by_rows[] = {1, 3, 5, 2, 4, 6};
  laws::check<mdspan>(stdex::mdspan<const float, deep, stdex::layout_left>(six), {by_rows, {6}});
}

TEST_CASE("a complex mdspan is skipped, and a vector is no mdspan") {
  const std::complex<float> wave;
  const stdex::mdspan<const std::complex<float>, stdex::extents<int>> span(&wave);
  laws::check_skipped<mdspan>(span, tv::view_error::complex);
  STATIC_CHECK_FALSE(tv::readable_by<std::vector<float>, mdspan>);
}
