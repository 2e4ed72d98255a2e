#pragma once

#include <concepts>
#include <memory>
#include <type_traits>
#include <utility>

#include <tensorvigil/backend/ggml/options.hpp>
#include <tensorvigil/backend/ggml/relay.hpp>
#include <tensorvigil/backend/ggml/watcher.hpp>
#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/probe.hpp>

namespace tensorvigil {

/// Watches a scheduler or a llama.cpp context until it is destroyed. Either may go first, though
/// not during a graph. The pipeline must outlive it.
template <bool Enabled = true>
class [[nodiscard]] ggml_watch {
public:
  ggml_watch(probe debug, detail::ggml::engine which, const ggml_options& options,
             detail::ggml::relay& link)
      : watcher_(new detail::ggml::watcher(debug, which, options), disconnect{&link}) {
    link.connect(watcher_.get());
  }

  /// Calls `work`, and sends the graphs that it computes to `request`. Gives what `work` gives, or
  /// throws what an action threw.
  template <std::invocable Work>
  std::invoke_result_t<Work> run(probe request, Work&& work) {
    const detail::ggml::watcher::route routed(*watcher_, request);
    if constexpr (std::is_void_v<std::invoke_result_t<Work>>) {
      std::forward<Work>(work)();
      watcher_->finish();
    } else {
      std::invoke_result_t<Work> result = std::forward<Work>(work)();
      watcher_->finish();
      return result;
    }
  }

private:
  struct disconnect {
    detail::ggml::relay* link;

    void operator()(detail::ggml::watcher* gone) const noexcept {
      link->connect(nullptr);
      delete gone;
    }
  };

  std::unique_ptr<detail::ggml::watcher, disconnect> watcher_;
};

/// The watch of a pipeline with nothing enabled.
template <>
class [[nodiscard]] ggml_watch<false> {
public:
  // NOLINTNEXTLINE(modernize-use-equals-default): a trivial one would make its variable "unused"
  TENSORVIGIL_INLINE ggml_watch() noexcept {}

  template <std::invocable Work>
  TENSORVIGIL_INLINE std::invoke_result_t<Work> run(const auto& /*request*/, Work&& work) {
    return std::forward<Work>(work)();
  }
};

} // namespace tensorvigil
