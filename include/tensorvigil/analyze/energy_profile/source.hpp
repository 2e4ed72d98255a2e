#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include <tensorvigil/analyze/energy_profile/meter.hpp>
#include <tensorvigil/core/attributes.hpp>

namespace tensorvigil {

namespace detail::energy {

template <class Source>
concept source = requires(const Source& given, inventory& found) { open_meters(given, found); };

template <class Callable>
concept callback = std::is_invocable_r_v<std::optional<double>, const Callable&>;

template <class Callable>
struct callback_source {
  std::string_view name;
  bool gives_watts;
  energy_basis basis;
  Callable call;
};

template <class Callable>
class callback_meter final : public meter {
public:
  explicit callback_meter(const callback_source<Callable>& given)
      : meter({std::string(given.name), given.gives_watts, given.basis}), call_(given.call) {}

  [[nodiscard]] reading read() const override {
    const std::optional<double> value = call_();
    return value ? reading{value} : reading{.failure = "its callback gave nothing"};
  }

private:
  Callable call_;
};

template <class Callable>
void open_meters(const callback_source<Callable>& given, inventory& found) {
  found.meters.push_back(std::make_shared<callback_meter<Callable>>(given));
}

} // namespace detail::energy

/// Holds a `rapl_source`, an `nvml_source`, a `joules_source` or a `watts_source`. It only says
/// where to look: nothing is opened unless the policy is on.
class energy_source {
public:
  TENSORVIGIL_INLINE energy_source() noexcept = default;

  template <detail::energy::source Source>
  TENSORVIGIL_INLINE energy_source(const Source& given) noexcept {
    constexpr bool small =
        sizeof(Source) <= sizeof(storage_) && alignof(Source) <= alignof(void*) &&
        std::is_trivially_copy_constructible_v<Source> && std::is_trivially_destructible_v<Source>;
    static_assert(small, "tensorvigil: an energy callback cannot own state. Capture it by "
                         "reference, or pass std::ref(callable).");
    if constexpr (small) {
      ::new (static_cast<void*>(storage_)) Source(given);
      open_ = [](const void* stored, detail::energy::inventory& found) {
        open_meters(*static_cast<const Source*>(stored), found);
      };
    }
  }

private:
  friend struct energy_profile;

  alignas(void*) std::byte storage_[8 * sizeof(void*)] = {};
  void (*open_)(const void*, detail::energy::inventory&) = nullptr;
};

/// `call()` gives the joules drawn since any fixed time, or `std::nullopt` if it cannot. It is
/// copied, runs under the pipeline's lock until the pipeline is destroyed, and must not throw.
template <detail::energy::callback Callable>
TENSORVIGIL_INLINE energy_source joules_source(std::string_view name, energy_basis basis,
                                               Callable call) noexcept {
  return detail::energy::callback_source<Callable>{name, false, basis, call};
}

/// Likewise for the power at this moment. `basis` is that of the watts: joules that are integrated
/// from samples are an estimate either way.
template <detail::energy::callback Callable>
TENSORVIGIL_INLINE energy_source watts_source(std::string_view name, energy_basis basis,
                                              Callable call) noexcept {
  return detail::energy::callback_source<Callable>{name, true, basis, call};
}

} // namespace tensorvigil
