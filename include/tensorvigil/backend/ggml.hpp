#pragma once

#include <ggml-backend.h>
#include <ggml.h>

#include <tensorvigil/backend/ggml/options.hpp>
#include <tensorvigil/backend/ggml/relay.hpp>
#include <tensorvigil/backend/ggml/tensor.hpp>
#include <tensorvigil/backend/ggml/watch.hpp>
#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/backend.hpp>

namespace tensorvigil {

namespace backend {

/// A `ggml_tensor*` of any type and on any device. It has four axes, with `ne[0]` last. A quantized
/// one is seen as f32.
struct ggml {
  static constexpr auto kind = policy_kind::backend;

  static detail::ggml::source read(const ggml_tensor* tensor) noexcept {
    return detail::ggml::source(tensor);
  }
};

} // namespace backend

/// Watches the graphs that a scheduler computes. ggml cannot be asked which eval callback it has,
/// so pass yours here instead of setting it.
template <class Front>
TENSORVIGIL_INLINE ggml_watch<Front::enabled()>
attach([[maybe_unused]] const Front& debug, ggml_backend_sched_t scheduler,
       [[maybe_unused]] const ggml_options& options = {}, ggml_callback yours = {}) {
  if constexpr (Front::enabled()) {
    using detail::ggml::engine;
    using detail::ggml::relay;
    relay& link = relay::make(engine::plain, yours);
    ggml_backend_sched_set_eval_callback(scheduler, relay::on_node, &link);
    return {debug, engine::plain, options, link};
  } else {
    if (yours.function != nullptr) {
      ggml_backend_sched_set_eval_callback(scheduler, yours.function, yours.data);
    }
    return {};
  }
}

} // namespace tensorvigil
