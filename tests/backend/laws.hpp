#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include <tensorvigil/core/backend.hpp>
#include <tensorvigil/core/view.hpp>
#include <tensorvigil/probe.hpp>

namespace tv = tensorvigil;

// What must hold of every backend. Call these in a Catch2 test, and link laws.cpp and ../support.
//
//   1. A probe sees the tensor's dtype and shape.
//   2. Its statistics and channel counters equal the scalar oracle's.
//   3. A finding gives the first non-finite element in row-major order, by the user's own index.
//   4. An action gets every value, in row-major order.
//   5. The tensor is unchanged.
//   6. A tensor that cannot be read is counted and named as skipped.
namespace laws {

/// Sends one tensor to a probe.
using sender = std::function<void(const tv::probe&, const tv::hints&)>;

/// Laws 1 to 5, for a tensor whose elements are those of `expected`. Gives the address at which an
/// action found the first element.
const void* check(const sender& send, const tv::view& expected);

/// Law 6.
void check_skipped(const sender& send, tv::view_error reason);

template <tv::backend_policy Backend, tv::readable_by<Backend> Tensor>
sender sender_of(const Tensor& tensor) {
  return [&tensor](const tv::probe& probe, const tv::hints& hints) {
    probe.activation("x", Backend::read(tensor), hints);
  };
}

template <tv::backend_policy Backend>
const void* check(const auto& tensor, const tv::view& expected) {
  return check(sender_of<Backend>(tensor), expected);
}

template <tv::backend_policy Backend>
void check_skipped(const auto& tensor, tv::view_error reason) {
  check_skipped(sender_of<Backend>(tensor), reason);
}

/// Whether the backend must read the very memory that the tensor was made from.
enum class read : std::uint8_t { anywhere, in_place };

/// The tensors that the suite tries, and what each operation should make of them.
namespace cases {

/// Small, longer than a block, with extents of 1, and empty. Rank 0 has just the scalar.
std::vector<tv::axes> shapes(std::size_t rank);
/// Calls `use` with dense values that are finite, and again with some that are not.
void for_each_sample(tv::dtype type, const tv::axes& shape,
                     const std::function<void(const tv::view&)>& use);

tv::view same(const tv::view& tensor);
tv::view transposed(const tv::view& matrix);
tv::view sliced(const tv::view& matrix);
tv::view broadcast(const tv::view& row);

void check_derived(const sender& send, const tv::view& expected, read where);

} // namespace cases

/// Runs a backend through laws 1 to 5. `make(const tv::view& values)` gives the engine's tensor
/// with those dense, row-major values; it may copy or borrow them. Call each member whose operation
/// the engine has, with a function that does it.
template <tv::backend_policy Backend, class Make>
class suite {
public:
  suite(Backend /*backend*/, tv::dtype type, Make make) : type_(type), make_(std::move(make)) {}

  /// Tensors as they are made, empty ones among them.
  void dense(std::size_t rank, read where = read::anywhere) const {
    unchanged_by(std::identity{}, rank, where);
  }

  /// An operation that keeps every value where it is, such as a lazy `x * 1`.
  void unchanged_by(const auto& operation, std::size_t rank, read where = read::anywhere) const {
    for (const tv::axes& shape : cases::shapes(rank)) {
      run(shape, operation, cases::same, where);
    }
  }

  /// `matrix.T`
  void transposed(const auto& operation, read where = read::anywhere) const {
    run({6, 7}, operation, cases::transposed, where);
    run({130, 67}, operation, cases::transposed, where);
  }

  /// `matrix[1:5, 1:7:2]`, of 6 rows and 7 columns.
  void sliced(const auto& operation, read where = read::anywhere) const {
    run({6, 7}, operation, cases::sliced, where);
  }

  /// A matrix of 1 row and 7 columns, repeated to 3 rows.
  void broadcast(const auto& operation, read where = read::anywhere) const {
    run({1, 7}, operation, cases::broadcast, where);
  }

private:
  void run(const tv::axes& shape, const auto& operation, tv::view (*meaning)(const tv::view&),
           read where) const {
    cases::for_each_sample(type_, shape, [&](const tv::view& values) {
      const auto tensor = make_(values);
      cases::check_derived(sender_of<Backend>(operation(tensor)), meaning(values), where);
    });
  }

  tv::dtype type_;
  Make make_;
};

/// The values that a maker is given, as the engine's element type.
template <tv::element T>
const T* elements_of(const tv::view& values) {
  return reinterpret_cast<const T*>(values.data());
}

} // namespace laws
