#pragma once

#include <llama.h>

#include <tensorvigil/backend/ggml.hpp>
#include <tensorvigil/core/attributes.hpp>

namespace tensorvigil {

/// Watches the one context that is then made from `params`. Set any eval or abort callback of your
/// own in them first.
template <class Front>
TENSORVIGIL_INLINE ggml_watch<Front::enabled()>
attach([[maybe_unused]] const Front& debug, [[maybe_unused]] llama_context_params& params,
       [[maybe_unused]] const ggml_options& options = {}) {
  if constexpr (Front::enabled()) {
    using detail::ggml::engine;
    using detail::ggml::relay;
    relay& link = relay::make(engine::llama, {params.cb_eval, params.cb_eval_user_data},
                              params.abort_callback, params.abort_callback_data);
    params.cb_eval = relay::on_node;
    params.abort_callback = relay::should_abort;
    params.cb_eval_user_data = params.abort_callback_data = &link;
    return {debug, engine::llama, options, link};
  } else {
    return {};
  }
}

} // namespace tensorvigil
