#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/command.hpp>
#include <tensorvigil/core/copied_names.hpp>
#include <tensorvigil/os/clock.hpp>

namespace tensorvigil::detail {

/// Reports an op or an edge when it goes out of scope, with the time since it was made. It copies
/// the names, so they may be temporaries.
template <class Front, bool Timed>
class [[nodiscard]] timer {
public:
  /// `first` and `second` are an op's name and type, or an edge's ends. No `front`, no work.
  TENSORVIGIL_INLINE timer(const Front* front, command::verb what, std::string_view first,
                           std::string_view second, std::initializer_list<std::string_view> inputs)
      : front_(front), what_(what) {
    if (front_ != nullptr) {
      names_.keep(first, second, inputs);
      began_ = steady_clock();
    }
  }

  timer(const timer&) = delete;
  timer& operator=(const timer&) = delete;

  TENSORVIGIL_INLINE ~timer() {
    if (front_ == nullptr) {
      return;
    }
    const std::uint64_t ended = steady_clock();
    const std::string_view* const names = names_.data();
    if (what_ == command::verb::edge) {
      front_->edge({names[0], names[1], ended - began_, ended});
    } else {
      front_->op({names[0], names[1], {names + 2, names_.size() - 2}, ended - began_, ended});
    }
  }

private:
  const Front* front_;
  command::verb what_;
  copied_names names_;
  std::uint64_t began_ = 0;
};

/// The timer of a pipeline in which nothing looks at ops or edges.
template <class Front>
class [[nodiscard]] timer<Front, false> {
public:
  TENSORVIGIL_INLINE explicit timer(const auto&... /*arguments*/) noexcept {}
  timer(const timer&) = delete;
  timer& operator=(const timer&) = delete;
  // NOLINTNEXTLINE(modernize-use-equals-default): a trivial one would make its variable "unused"
  TENSORVIGIL_INLINE ~timer() {}
};

} // namespace tensorvigil::detail
