#pragma once

#include <concepts>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

#include <tensorvigil/backend/libtorch/callbacks.hpp>
#include <tensorvigil/backend/libtorch/tensor.hpp>

namespace tensorvigil {

/// Has LibTorch report every op, from every thread, until it is destroyed.
template <bool Enabled = true>
class [[nodiscard]] libtorch_watch {
public:
  libtorch_watch(probe debug, detail::libtorch::model module, libtorch_options options) {
    if (debug.enabled()) {
      session_ = std::make_shared<detail::libtorch::session>(debug, std::move(module), options);
      detail::libtorch::callbacks::add(session_);
    }
  }

  libtorch_watch(libtorch_watch&&) noexcept = default;
  libtorch_watch& operator=(libtorch_watch&&) = delete;

  ~libtorch_watch() {
    if (session_) {
      detail::libtorch::callbacks::remove(session_);
      session_->close();
    }
  }

  /// Sends this thread's ops to a request, until the result is destroyed.
  detail::libtorch::route route(probe request) const {
    return {{&request, 1}, 0};
  }

  /// The same for a batch in which each request has one index along `axis`.
  detail::libtorch::route route(std::span<const probe> requests, int axis = 0) const {
    return {requests, axis};
  }

  /// Gives what this thread allocates an owner, a category or both, until the result is destroyed.
  detail::libtorch::tagging tag(std::string_view owner,
                                memory_category category = memory_category::other) const {
    return {owner, category};
  }

private:
  std::shared_ptr<detail::libtorch::session> session_;
};

/// What a pipeline with nothing enabled gets. It installs nothing.
template <>
class [[nodiscard]] libtorch_watch<false> {
public:
  // NOLINTNEXTLINE(modernize-use-equals-default): a trivial one would make its variable "unused"
  TENSORVIGIL_INLINE ~libtorch_watch() {}

  TENSORVIGIL_INLINE static libtorch_watch route(const auto& /*requests*/,
                                                 int /*axis*/ = 0) noexcept {
    return {};
  }

  TENSORVIGIL_INLINE static libtorch_watch tag(const auto& /*owner*/,
                                               memory_category /*category*/ = {}) noexcept {
    return {};
  }
};

namespace detail::libtorch {

template <class Module>
concept module_like = requires(const Module& module) { module.named_parameters(); } ||
                      requires(const Module& module) { module->named_parameters(); };

/// A `tv::probe` knows only at run time.
template <class Front>
inline constexpr bool may_be_on = !requires { requires !Front::enabled(); };

} // namespace detail::libtorch

/// Watches every op. The pipeline must outlive the result.
template <class Front>
  requires std::constructible_from<probe, const Front&>
TENSORVIGIL_INLINE auto attach([[maybe_unused]] const Front& debug,
                               [[maybe_unused]] const libtorch_options& options = {}) {
  if constexpr (detail::libtorch::may_be_on<Front>) {
    return libtorch_watch<>(debug, {}, options);
  } else {
    return libtorch_watch<false>{};
  }
}

/// Also names ops after the module's layers, and records its parameters and their gradients. The
/// module must outlive the result, unless it is given by a holder or a shared pointer.
template <class Front, detail::libtorch::module_like Module>
  requires std::constructible_from<probe, const Front&>
TENSORVIGIL_INLINE auto attach([[maybe_unused]] const Front& debug,
                               [[maybe_unused]] const Module& module,
                               [[maybe_unused]] const libtorch_options& options = {}) {
  if constexpr (detail::libtorch::may_be_on<Front>) {
    return libtorch_watch<>(debug, detail::libtorch::model(module), options);
  } else {
    return libtorch_watch<false>{};
  }
}

} // namespace tensorvigil
