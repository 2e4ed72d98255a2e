#pragma once

#include <utility>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/pipeline/front.hpp>
#include <tensorvigil/pipeline/stream.hpp>

namespace tensorvigil::detail {

/// One request, with its own steps, origin and verdict. It may move between threads, and its
/// pipeline must outlive it.
template <class Backend, class Plan, bool = Plan::enabled>
class scope : public front<scope<Backend, Plan>, Backend, Plan> {
public:
  explicit scope(detail::stream<Plan>&& branch) : stream_(std::move(branch)) {}

  scope(scope&& other) noexcept
      : stream_(std::move(other.stream_)), open_(std::exchange(other.open_, false)) {}

  scope& operator=(scope&& other) noexcept {
    if (this != &other) {
      close();
      stream_ = std::move(other.stream_);
      open_ = std::exchange(other.open_, false);
    }
    return *this;
  }

  ~scope() {
    close();
  }

private:
  friend access;

  detail::stream<Plan>& stream() const noexcept {
    return stream_;
  }

  void close() {
    if (open_) {
      stream_.end();
    }
  }

  mutable detail::stream<Plan> stream_;
  bool open_ = true;
};

template <class Backend, class Plan>
class scope<Backend, Plan, false> : public front<scope<Backend, Plan>, Backend, Plan> {
public:
  TENSORVIGIL_INLINE scope() noexcept = default;
  TENSORVIGIL_INLINE scope(scope&&) noexcept = default;
  TENSORVIGIL_INLINE scope& operator=(scope&&) noexcept = default;
};

} // namespace tensorvigil::detail
