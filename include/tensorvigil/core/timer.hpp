#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/command.hpp>
#include <tensorvigil/os/clock.hpp>

namespace tensorvigil::detail {

/// Reports an op or an edge when it goes out of scope, with the time since it was made. It copies
/// the names, so they may be temporaries.
template <class Front, bool Timed>
class [[nodiscard]] timer {
public:
  /// `first` and `second` are an op's name and type, or an edge's ends. No `front`, no work.
  timer(const Front* front, command::verb what, std::string_view first, std::string_view second,
        std::initializer_list<std::string_view> inputs)
      : front_(front), what_(what) {
    if (front_ != nullptr) {
      keep(first, second, inputs);
      began_ = steady_clock();
    }
  }

  timer(const timer&) = delete;
  timer& operator=(const timer&) = delete;

  ~timer() {
    if (front_ == nullptr) {
      return;
    }
    const std::uint64_t ended = steady_clock();
    if (what_ == command::verb::edge) {
      front_->edge({names_[0], names_[1], ended - began_, ended});
    } else {
      front_->op({names_[0], names_[1], std::span(names_).subspan(2), ended - began_, ended});
    }
  }

private:
  void keep(std::string_view first, std::string_view second,
            std::initializer_list<std::string_view> inputs) {
    names_.reserve(2 + inputs.size());
    names_ = {first, second};
    names_.insert(names_.end(), inputs);
    for (const std::string_view name : names_) {
      text_ += name;
    }
    std::size_t start = 0;
    for (std::string_view& name : names_) {
      name = std::string_view(text_).substr(start, name.size());
      start += name.size();
    }
  }

  const Front* front_;
  command::verb what_;
  std::string text_;
  std::vector<std::string_view> names_; // into `text_`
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
