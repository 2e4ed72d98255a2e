#pragma once

#include <concepts>
#include <cstddef>
#include <cstdio>
#include <new>
#include <string>
#include <string_view>
#include <type_traits>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/severity.hpp>

namespace tensorvigil {

/// What a policy wants logged, if the message is not empty.
struct notice {
  severity level = severity::info;
  std::string message = {};
};

/// Where a pipeline's messages go; by default, to standard error. Pass one among the settings.
///
/// It keeps a copy of a small callable, such as a lambda that captures by reference. A message may
/// have several lines and has no final newline. One pipeline never makes two calls at once.
class log_sink {
public:
  TENSORVIGIL_INLINE log_sink() noexcept = default;

  template <class Callable>
    requires std::invocable<const Callable&, severity, std::string_view>
  TENSORVIGIL_INLINE explicit log_sink(Callable callable) noexcept {
    constexpr bool small = sizeof(Callable) <= sizeof(storage_) &&
                           alignof(Callable) <= alignof(void*) &&
                           std::is_trivially_copy_constructible_v<Callable> &&
                           std::is_trivially_destructible_v<Callable>;
    static_assert(small,
                  "tensorvigil: a log sink cannot own state. Capture it by reference, or pass "
                  "std::ref(callable).");
    if constexpr (small) {
      ::new (static_cast<void*>(storage_)) Callable(callable);
      call_ = [](const void* stored, severity level, std::string_view message) {
        (*static_cast<const Callable*>(stored))(level, message);
      };
    }
  }

  void write(severity level, std::string_view message) const {
    if (call_ != nullptr) {
      call_(storage_, level, message);
    } else {
      std::fprintf(stderr, "[tensorvigil %.*s] %.*s\n", static_cast<int>(name_of(level).size()),
                   name_of(level).data(), static_cast<int>(message.size()), message.data());
    }
  }

private:
  alignas(void*) std::byte storage_[4 * sizeof(void*)] = {};
  void (*call_)(const void*, severity, std::string_view) = nullptr;
};

} // namespace tensorvigil
