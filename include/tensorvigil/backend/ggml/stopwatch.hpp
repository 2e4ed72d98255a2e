#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <ggml.h>

#include <tensorvigil/backend/ggml/arguments.hpp>
#include <tensorvigil/backend/ggml/node.hpp>
#include <tensorvigil/backend/ggml/walk.hpp>
#include <tensorvigil/os/clock.hpp>
#include <tensorvigil/probe.hpp>

namespace tensorvigil::detail::ggml {

/// Reports what ran between two cuts as an op. Several nodes make one op, whose input is the node
/// at the cut before.
class stopwatch {
public:
  void begin_graph() {
    last_cut_.clear();
    restart();
  }

  /// A node will run before the next cut.
  void count() noexcept {
    ++nodes_;
  }

  /// The scheduler is about to run up to the cut.
  void start() noexcept {
    began_ = nodes_ == 1 ? steady_clock() : began_;
  }

  void report(const probe& target, const ggml_tensor& node, const visited& entry, const walk& graph,
              bool detailed) {
    const std::uint64_t ended = steady_clock();
    std::string_view inputs[GGML_MAX_SRC];
    std::size_t count = 0;
    std::string_view type = entry.layer ? "layer" : "nodes";
    if (nodes_ <= 1) {
      type = ggml_op_desc(&node);
      for (const ggml_tensor* input : inputs_of(node)) {
        if (input != nullptr) {
          inputs[count++] = graph.name_of(*input);
        }
      }
    } else if (!last_cut_.empty()) {
      inputs[count++] = last_cut_;
    }
    std::optional<detail_list> more;
    target.op({entry.site, type, std::span(inputs, count), ended - began_, ended,
               detailed && nodes_ <= 1 ? &more.emplace(node).details() : nullptr});
    last_cut_ = entry.site;
  }

  /// Call this when the work at a cut is done.
  void restart() noexcept {
    nodes_ = 0;
    began_ = steady_clock();
  }

private:
  std::size_t nodes_ = 0;
  std::uint64_t began_ = 0;
  std::string last_cut_;
};

} // namespace tensorvigil::detail::ggml
