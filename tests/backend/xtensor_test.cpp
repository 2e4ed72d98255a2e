#include <algorithm>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <numeric>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/backend/xtensor.hpp>

#include "backend/laws.hpp"
#include "backend/xtensor_headers.hpp"

using namespace xt::placeholders;

namespace {

/// Checks the laws against xtensor's own access by index. Gives where the values were.
template <class Expression>
const void* check_values(const Expression& tensor) {
  const auto expected = std::make_unique<typename Expression::value_type[]>(tensor.size());
  std::vector<std::size_t> index(tensor.dimension());
  for (std::size_t position = 0; position < tensor.size(); ++position) {
    for (std::size_t axis = index.size(), rest = position; axis-- > 0;) {
      index[axis] = rest % tensor.shape()[axis];
      rest /= tensor.shape()[axis];
    }
    expected[position] = tensor.element(index.begin(), index.end());
  }
  const bool fits = tensor.dimension() <= tv::max_rank;
  const tv::axes shape = fits ? tv::axes(tensor.shape()) : tv::axes(tensor.size());
  return laws::check<tv::backend::xtensor>(tensor, {expected.get(), shape});
}

xt::xarray<float> array_of(const tv::view& values) {
  const std::vector<std::size_t> shape(values.shape().begin(), values.shape().end());
  auto array = xt::xarray<float>::from_shape(shape);
  std::copy_n(laws::elements_of<float>(values), values.size(), array.data());
  return array;
}

template <class Container>
Container counting(Container tensor) {
  std::iota(tensor.storage().begin(), tensor.storage().end(), typename Container::value_type{1});
  return tensor;
}

struct cube {
  xt::xarray<float> a = counting(xt::xarray<float>::from_shape({3, 4, 5}));
};

} // namespace

TEST_CASE("the xtensor backend obeys the laws") {
  const laws::suite suite(tv::backend::xtensor{}, tv::dtype::f32, array_of);
  for (const std::size_t rank : {0U, 1U, 3U}) {
    suite.dense(rank);
    suite.unchanged_by([](const auto& x) { return x * 1.0F; }, rank);
  }
  suite.transposed([](const auto& x) { return xt::transpose(x); });
  suite.sliced([](const auto& x) { return xt::view(x, xt::range(1, 5), xt::range(1, 7, 2)); });
  suite.broadcast([](const auto& x) { return xt::broadcast(x, {3, 7}); });
}

TEST_CASE_METHOD(cube, "xtensor containers are read in place") {
  const auto matrix = counting(xt::xtensor<double, 2>::from_shape({3, 4}));
  const auto fixed = counting(xt::xtensor_fixed<std::int16_t, xt::xshape<2, 3>>{});
  const auto columns =
      counting(xt::xtensor<float, 3, xt::layout_type::column_major>::from_shape({2, 1, 3}));
  const xt::xtensor<bool, 1> mask = {true, false, true};
  CHECK(check_values(a) == a.data());
  CHECK(check_values(matrix) == matrix.data());
  CHECK(check_values(fixed) == fixed.data());
  CHECK(check_values(columns) == columns.data());
  CHECK(check_values(mask) == mask.data());
}

TEST_CASE_METHOD(cube, "xtensor views with strides are read in place") {
  CHECK(check_values(xt::view(a, 1)) == &a(1, 0, 0));
  CHECK(check_values(xt::view(a, 1, 2, 3)) == &a(1, 2, 3));
  CHECK(check_values(xt::view(a, xt::range(1, 3), 2, xt::range(1, 5, 2))) == &a(1, 2, 1));
  CHECK(check_values(xt::view(a, xt::all(), xt::range(_, _, -1))) == &a(0, 3, 0));
  CHECK(check_values(xt::view(a, 2, xt::newaxis(), xt::all())) == &a(2, 0, 0));
  CHECK(check_values(xt::strided_view(a, {xt::ellipsis(), xt::range(3, 0, -2)})) == &a(0, 0, 3));
  CHECK(check_values(xt::transpose(a)) == a.data());
}

TEST_CASE_METHOD(cube, "xtensor adaptors are read in place") {
  const std::vector<std::size_t> shape = {2, 3};
  const std::vector<std::ptrdiff_t> strides = {1, 2};
  CHECK(check_values(xt::adapt(a.data() + 7, 6, xt::no_ownership(), shape)) == a.data() + 7);
  CHECK(check_values(xt::adapt(a.data(), 6, xt::no_ownership(), shape, strides)) == a.data());
}

TEST_CASE_METHOD(cube, "xtensor views that do not expose their memory are read correctly") {
  check_values(xt::reshape_view(a, {6, 10}));
  check_values(xt::view(a, xt::keep(2, 0), xt::all(), xt::drop(1, 3)));
  check_values(xt::index_view(a, std::vector<xt::xindex>{{2, 3, 4}, {0, 1, 0}}));
}

TEST_CASE_METHOD(cube, "xtensor views of views are read correctly") {
  check_values(xt::transpose(xt::view(a, 1, xt::range(1, 4, 2))));
  check_values(xt::view(xt::transpose(a), xt::range(1, 3), 2));
  check_values(xt::reshape_view(xt::transpose(a), {6, 10}));
  check_values(xt::flatten(xt::transpose(a)));
  check_values(xt::reshape_view(xt::view(a, xt::all(), 1), {5, 3}));
  check_values(xt::reshape_view(xt::view(a, 1), {5, 4}));
}

TEST_CASE_METHOD(cube, "lazy xtensor expressions are evaluated") {
  const auto row = counting(xt::xarray<float>::from_shape({5}));
  check_values(a * row);
  check_values(a > 7.0F);
  check_values(xt::transpose(a * row));
}

TEST_CASE("an xtensor tensor of rank 9 is read as a flat one") {
  const auto deep = counting(xt::xarray<float>::from_shape({2, 1, 2, 1, 2, 1, 2, 1, 3}));
  check_values(deep);
  check_values(xt::transpose(deep));
}

TEST_CASE("a complex xtensor tensor is skipped") {
  const xt::xtensor_fixed<std::complex<float>, xt::xshape<2>> waves = {};
  laws::check_skipped<tv::backend::xtensor>(waves, tv::view_error::complex);
}

TEST_CASE_METHOD(cube, "a backend refuses tensors that it would misread") {
  STATIC_CHECK_FALSE(tv::readable_by<std::vector<float>, tv::backend::xtensor>);
  STATIC_CHECK_FALSE(tv::readable_by<decltype(xt::transpose(a)), tv::backend::raw>);
}

TEST_CASE_METHOD(cube, "the raw backend reads a contiguous xtensor view from its first element") {
  const auto slice = xt::view(a, 1); // whose data() is that of the whole array
  CHECK(static_cast<const void*>(tv::backend::raw::read(slice).data()) == &a(1, 0, 0));
}
