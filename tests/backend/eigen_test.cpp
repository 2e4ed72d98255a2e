#include <algorithm>
#include <array>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <Eigen/SparseCore>
#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/backend/eigen_tensor.hpp>

#include "backend/laws.hpp"

using tv::backend::eigen;
using tv::backend::eigen_tensor;
using enum laws::read;

namespace {

template <class T>
using by_rows = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

template <class T>
Eigen::Map<const by_rows<T>> map_of(const tv::view& values) {
  return {laws::elements_of<T>(values), values.shape()[0], values.shape()[1]};
}

Eigen::MatrixXf by_columns(const tv::view& values) {
  return map_of<float>(values);
}

template <int Rank>
auto tensor_map_of(const tv::view& values) {
  std::array<Eigen::Index, std::size_t{Rank}> shape = {};
  std::ranges::copy(values.shape(), shape.begin());
  using tensor = Eigen::Tensor<float, Rank, Eigen::RowMajor>;
  return Eigen::TensorMap<const tensor>(laws::elements_of<float>(values), shape);
}

Eigen::Tensor<float, 3> cube_by_columns(const tv::view& values) {
  const tv::axes& shape = values.shape();
  Eigen::Tensor<float, 3> cube(shape[0], shape[1], shape[2]);
  for (std::uint64_t position = 0; position < values.size(); ++position) {
    const tv::axes index = unravel(position, shape);
    cube(index[0], index[1], index[2]) = laws::elements_of<float>(values)[position];
  }
  return cube;
}

/// 1, 2, 3 and so on, as values and as a column-major matrix with them in row-major order.
struct counting {
  std::array<float, 12> values = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
  Eigen::MatrixXf matrix = by_columns({values.data(), {3, 4}});
};

} // namespace

TEST_CASE("Eigen maps and their blocks obey the laws, in place") {
  const laws::suite suite(eigen{}, tv::dtype::f32, map_of<float>);
  suite.dense(2, in_place);
  suite.unchanged_by([](const auto& x) { return x.array(); }, 2, in_place);
  suite.transposed([](const auto& x) { return x.transpose(); }, in_place);
  suite.sliced(
      [](const auto& x) {
        using strides = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
        return Eigen::Map<const Eigen::MatrixXf, 0, strides>(x.data() + 8, 4, 3, strides(2, 7));
      },
      in_place);
}

TEST_CASE("column-major Eigen matrices and their expressions obey the laws") {
  const laws::suite suite(eigen{}, tv::dtype::f32, by_columns);
  suite.dense(2);
  suite.unchanged_by([](const auto& x) { return x * 1.0F; }, 2);
  suite.transposed([](const auto& x) { return x.transpose(); });
  suite.sliced([](const auto& x) { return x(Eigen::seqN(1, 4), Eigen::seqN(1, 3, 2)); });
  suite.broadcast([](const auto& x) { return x.replicate(3, 1); });
}

TEST_CASE("Eigen's half types and integers obey the laws") {
  laws::suite(eigen{}, tv::dtype::f16, map_of<Eigen::half>).dense(2, in_place);
  laws::suite(eigen{}, tv::dtype::bf16, map_of<Eigen::bfloat16>).dense(2, in_place);
  laws::suite(eigen{}, tv::dtype::i32, map_of<int>).dense(2, in_place);
}

TEST_CASE_METHOD(counting, "an Eigen vector has one axis, and a block two") {
  const float* first = values.data();
  CHECK(laws::check<eigen>(matrix.row(1), {first + 4, {4}}) == &matrix(1, 0));
  CHECK(laws::check<eigen>(matrix.col(2), {first + 2, {3}, {4}}) == &matrix(0, 2));
  CHECK(laws::check<eigen>(matrix.diagonal(), {first, {3}, {5}}) == matrix.data());
  CHECK(laws::check<eigen>(matrix.block(1, 1, 1, 2), {first + 5, {1, 2}}) == &matrix(1, 1));
  laws::check<eigen>(matrix.row(1).reverse(), {first + 7, {4}, {-1}});
}

TEST_CASE_METHOD(counting, "an indexed Eigen vector may run across the storage order") {
  const float of_row[] = {5, 7};
  const float of_column[] = {2, 10};
  const auto every_other = Eigen::seqN(0, 2, 2);
  laws::check<eigen>(matrix(1, every_other), {of_row, {2}});
  laws::check<eigen>(matrix(1, every_other).transpose().array(), {of_row, {2}});
  laws::check<eigen>(map_of<float>({values.data(), {3, 4}})(every_other, 1), {of_column, {2}});
}

TEST_CASE_METHOD(counting, "an Eigen product is evaluated") {
  const float gram[] = {30, 70, 110, 70, 174, 278, 110, 278, 446};
  laws::check<eigen>(matrix * matrix.transpose(), {gram, {3, 3}});
}

TEST_CASE("a lazy Eigen expression is not evaluated whole") {
  int evaluated = 0;
  const auto lazy = Eigen::MatrixXf::NullaryExpr(100, 100, [&] { return 0 * ++evaluated; });
  std::vector<int> progress;
  eigen::read(lazy).for_each_block([&](const tv::view&) { progress.push_back(evaluated); });
  CHECK(progress.front() < 2000);
  CHECK(progress.back() == 10000);
}

TEST_CASE("Eigen tensor maps and their expressions obey the laws") {
  laws::suite(eigen_tensor{}, tv::dtype::f32, tensor_map_of<0>).dense(0, in_place);
  const laws::suite suite(eigen_tensor{}, tv::dtype::f32, tensor_map_of<2>);
  using pair = std::array<Eigen::Index, 2>;
  suite.dense(2, in_place);
  suite.transposed([](const auto& x) { return x.shuffle(pair{1, 0}); });
  suite.sliced([](const auto& x) { return x.stridedSlice(pair{1, 1}, pair{5, 7}, pair{1, 2}); });
  suite.broadcast([](const auto& x) { return x.broadcast(pair{3, 1}); });
}

TEST_CASE("column-major Eigen tensors obey the laws") {
  const laws::suite suite(eigen_tensor{}, tv::dtype::f32, cube_by_columns);
  suite.dense(3);
  suite.unchanged_by([](const auto& x) { return x * 1.0F; }, 3);
}

TEST_CASE_METHOD(counting, "Eigen tensors of fixed size, references and reductions are read") {
  Eigen::TensorFixedSize<float, Eigen::Sizes<3, 4>> fixed;
  std::copy_n(matrix.data(), 12, fixed.data());
  const tv::view expected(values.data(), {3, 4});
  CHECK(laws::check<eigen_tensor>(fixed, expected) == fixed.data());
  CHECK(laws::check<eigen_tensor>(matrix, expected) == matrix.data());
  laws::check<eigen_tensor>(Eigen::TensorRef<const Eigen::Tensor<float, 2>>(fixed.abs()), expected);

  const float total = 78;
  laws::check<eigen_tensor>(fixed.sum(), {&total, {}});
}

TEST_CASE("Eigen's sparse, complex and long double types are skipped") {
  laws::check_skipped<eigen>(Eigen::SparseMatrix<float>(2, 2), tv::view_error::sparse);
  laws::check_skipped<eigen>(Eigen::Matrix2cf::Zero(), tv::view_error::complex);
  laws::check_skipped<eigen>(Eigen::Vector2<long double>::Zero(), tv::view_error::unsupported);
  laws::check_skipped<eigen_tensor>(Eigen::Tensor<std::complex<float>, 1>(),
                                    tv::view_error::complex);
}
