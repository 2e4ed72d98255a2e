#pragma once

#include <cstdint>
#include <string_view>

#include <ggml.h>

#include <tensorvigil/backend/ggml/node.hpp>
#include <tensorvigil/backend/ggml/walk.hpp>

namespace tensorvigil::detail::ggml {

/// Whose graphs the scheduler runs.
enum class engine : std::uint8_t { plain, llama };

/// Chooses the nodes to watch. Without a pattern, those are the layers' outputs, and every node of
/// a graph that does not name them.
class selection {
public:
  selection(engine which, std::string_view pattern) noexcept
      : engine_(which), by_pattern_(!pattern.empty()), every_(pattern == "*"),
        layers_(which == engine::llama ? layers::expected : layers::unnamed) {}

  /// Whether the statistical detectors should judge it. llama.cpp flags more than its results as
  /// outputs, such as a sampler's masked logits.
  [[nodiscard]] bool is_output(const ggml_tensor& node, const visited& entry) const noexcept {
    constexpr int flags = GGML_TENSOR_FLAG_OUTPUT | GGML_TENSOR_FLAG_LOSS;
    return entry.layer || (engine_ == engine::plain && (node.flags & flags) != 0);
  }

  /// Call this for each node in turn.
  bool wants(const ggml_tensor& node, node_kind kind, const visited& entry) noexcept {
    if (by_pattern_ && !every_) {
      return entry.matched;
    }
    if (layers_ != layers::named && ends_a_layer(entry.name)) {
      layers_ = layers::named;
    } else if (layers_ == layers::expected && entry.name.ends_with("-1")) {
      layers_ = layers::unnamed; // layer 0 has gone by without one
    }
    const bool every = every_ || layers_ == layers::unnamed;
    return is_output(node, entry) || (every && kind != node_kind::alias);
  }

private:
  enum class layers : std::uint8_t { expected, named, unnamed };

  engine engine_;
  bool by_pattern_;
  bool every_;
  layers layers_;
};

} // namespace tensorvigil::detail::ggml
