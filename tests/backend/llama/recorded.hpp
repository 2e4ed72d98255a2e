#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/act/stop_execution.hpp>
#include <tensorvigil/backend/ggml.hpp>
#include <tensorvigil/detect/non_finite.hpp>
#include <tensorvigil/pipeline/pipeline.hpp>

namespace tv = tensorvigil;

namespace fixture {

/// Keeps the tensors and ops that a pipeline was shown.
struct recorder {
  static constexpr auto kind = tv::policy_kind::collector;
  static constexpr tv::need needs = tv::need::non_finite;
  static constexpr tv::need intermediate_needs = tv::need::non_finite;

  struct op {
    std::string name;
    std::string type;
    std::vector<std::string> inputs;
    std::optional<std::uint64_t> nanoseconds;
  };

  std::vector<std::string> sites;
  std::vector<std::string> outputs; ///< the sites that are not intermediate
  std::vector<std::string> devices;
  std::vector<op> ops;

  void on_tensor(const tv::tensor_event& event) {
    sites.emplace_back(event.site.name);
    devices.emplace_back(event.device);
    if (!event.hints.intermediate) {
      outputs.emplace_back(event.site.name);
    }
  }

  void on_op(const tv::op_event& event) {
    const tv::op_info& done = event.op;
    ops.push_back({std::string(done.name),
                   std::string(done.type),
                   {done.inputs.begin(), done.inputs.end()},
                   done.nanoseconds});
  }

  [[nodiscard]] op op_at(std::string_view name) const {
    const auto found = std::ranges::find(ops, name, &op::name);
    return found != ops.end() ? *found : op{};
  }
};

/// The guard, with a stop.
using recorded = tv::pipeline<tv::backend::ggml,
                              tv::on<tv::detect::non_finite, tv::act::stop_execution>, recorder>;

using names = std::vector<std::string>;

} // namespace fixture
