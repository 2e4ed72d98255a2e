#pragma once

#include <concepts>
#include <string_view>
#include <type_traits>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/probe_calls.hpp>

/// Makes a call, as in `TENSORVIGIL_PROBE(debug, activation("fc1", to_host(x)))`, and gives its
/// verdict. If `debug` is off, the arguments are not evaluated. `debug` itself is named twice.
#define TENSORVIGIL_PROBE(debug, ...)                                                              \
  ((debug).enabled() ? (debug).__VA_ARGS__ : ::tensorvigil::detail::no_verdict())

namespace tensorvigil {

namespace detail {

TENSORVIGIL_INLINE constexpr verdict no_verdict() noexcept {
  return {};
}

/// A stream behind function pointers, which lead into the file that made the handle.
class erased_stream {
public:
  TENSORVIGIL_INLINE erased_stream() noexcept = default;

  template <class Stream>
  TENSORVIGIL_INLINE explicit erased_stream(Stream* stream) noexcept
      : stream_(stream), table_(&table_for<Stream>) {}

  [[nodiscard]] TENSORVIGIL_INLINE bool bound() const noexcept {
    return table_ != nullptr;
  }

  template <role Role>
  TENSORVIGIL_INLINE verdict tensor(std::string_view name, const view& data,
                                    const hints& hint) const {
    return bound() ? table_->views[static_cast<int>(Role)](stream_, name, data, hint) : verdict{};
  }

  template <role Role>
  TENSORVIGIL_INLINE verdict tensor(std::string_view name, const tensor_data& data,
                                    const hints& hint) const {
    return bound() ? table_->sources[static_cast<int>(Role)](stream_, name, data, hint) : verdict{};
  }

  TENSORVIGIL_INLINE verdict scalar(scalar_kind kind, std::string_view name, double value,
                                    expect expected) const {
    return bound() ? table_->scalar(stream_, kind, name, value, expected) : verdict{};
  }

  TENSORVIGIL_INLINE verdict control(const command& order) const {
    return bound() ? table_->control(stream_, order) : verdict{};
  }

  [[nodiscard]] TENSORVIGIL_INLINE tensorvigil::interest interest() const noexcept {
    return bound() ? table_->interest(stream_) : tensorvigil::interest{};
  }

  [[nodiscard]] TENSORVIGIL_INLINE bool is(const erased_stream& other) const noexcept {
    return stream_ == other.stream_;
  }

private:
  struct table {
    verdict (*views[3])(void*, std::string_view, const view&, const hints&);
    verdict (*sources[3])(void*, std::string_view, const tensor_data&, const hints&);
    verdict (*scalar)(void*, scalar_kind, std::string_view, double, expect);
    verdict (*control)(void*, const command&);
    tensorvigil::interest (*interest)(void*) noexcept;
  };

  template <class Stream>
  struct thunks {
    template <role Role, class Data>
    static verdict tensor(void* stream, std::string_view name, const Data& data,
                          const hints& hint) {
      return static_cast<Stream*>(stream)->template tensor<Role>(name, data, hint);
    }

    static verdict scalar(void* stream, scalar_kind kind, std::string_view name, double value,
                          expect expected) {
      return static_cast<Stream*>(stream)->scalar(kind, name, value, expected);
    }

    static verdict control(void* stream, const command& order) {
      return static_cast<Stream*>(stream)->control(order);
    }

    static tensorvigil::interest interest(void* stream) noexcept {
      return static_cast<Stream*>(stream)->interest();
    }
  };

  template <class Stream, class Thunks = thunks<Stream>>
  static constexpr table table_for = {{Thunks::template tensor<role::activation, view>,
                                       Thunks::template tensor<role::gradient, view>,
                                       Thunks::template tensor<role::parameter, view>},
                                      {Thunks::template tensor<role::activation, tensor_data>,
                                       Thunks::template tensor<role::gradient, tensor_data>,
                                       Thunks::template tensor<role::parameter, tensor_data>},
                                      Thunks::scalar,
                                      Thunks::control,
                                      Thunks::interest};

  void* stream_ = nullptr;
  const table* table_ = nullptr;
};

/// A pipeline or a scope. A handle is ruled out first: asking it for a static `enabled()` makes
/// Clang misread a lambda that captures one.
template <class Front, class Handle>
concept front_of_a_stream =
    !std::same_as<Front, Handle> && requires { typename std::bool_constant<Front::enabled()>; };

} // namespace detail

/// A handle to a pipeline or a scope, with the same calls, for views. It is two pointers and needs
/// no third-party header, so it suits an engine's inner files, CUDA files, and files built with
/// other `-m` flags. What it refers to must outlive it and stay where it is.
class probe : public detail::probe_calls<probe, void, true, true, true> {
public:
  /// A handle that is off: its calls do nothing.
  TENSORVIGIL_INLINE probe() noexcept = default;

  template <class Front>
    requires detail::front_of_a_stream<Front, probe>
  TENSORVIGIL_INLINE probe([[maybe_unused]] const Front& front) noexcept {
    if constexpr (Front::enabled()) {
      stream_ = detail::erased_stream(&detail::access::stream(front));
    }
  }

  template <class Front>
    requires detail::front_of_a_stream<Front, probe>
  probe(const Front&& temporary) = delete;

  [[nodiscard]] TENSORVIGIL_INLINE bool enabled() const noexcept {
    return stream_.bound();
  }

  /// Whether both refer to the same pipeline or request, or both are off.
  TENSORVIGIL_INLINE bool operator==(const probe& other) const noexcept {
    return stream_.is(other.stream_);
  }

private:
  friend detail::access;

  [[nodiscard]] TENSORVIGIL_INLINE const detail::erased_stream& stream() const noexcept {
    return stream_;
  }

  detail::erased_stream stream_;
};

} // namespace tensorvigil
