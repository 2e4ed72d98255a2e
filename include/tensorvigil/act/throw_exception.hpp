#pragma once

#include <concepts>
#include <memory>
#include <stdexcept>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/concepts.hpp>

namespace tensorvigil {

/// What `act::throw_exception` throws.
class TENSORVIGIL_VISIBLE finding_error : public std::runtime_error {
public:
  explicit finding_error(const finding& found)
      : std::runtime_error(describe(found)), found_(std::make_shared<const finding>(found)) {}

  [[nodiscard]] const finding& found() const noexcept {
    return *found_;
  }

private:
  std::shared_ptr<const finding> found_; // shared, so that copying the exception cannot throw
};

namespace act {

/// Throws `finding_error` out of the probe. Later actions do not run, so list it last.
struct throw_exception {
  static constexpr auto kind = policy_kind::action;
  static constexpr bool essential = true;

  template <std::same_as<incident> Incident>
  static void on_finding([[maybe_unused]] const finding& found, Incident& /*now*/) {
#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
    throw finding_error(found);
#else
    static_assert(sizeof(Incident) == 0,
                  "tensorvigil: exceptions are disabled. Use tv::act::stop_execution or "
                  "tv::act::abort_process.");
#endif
  }
};

} // namespace act

} // namespace tensorvigil
