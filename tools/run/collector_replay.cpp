#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/collect/debug_info.hpp>
#include <tensorvigil/collect/gradient_flow.hpp>
#include <tensorvigil/pipeline/replay.hpp>
#include <tensorvigil/pipeline/threading.hpp>

#include "run/replays.hpp"

namespace tensorvigil::tool {
namespace {

class collecting final : public collector_replay {
public:
  explicit collecting(const debug_config& config)
      : debug_(config, limits{.max_sites = max_sites}, collect::gradient_flow{.max_frames = 1},
               log_sink([](severity /*level*/, std::string_view /*message*/) {})) {}

  trace_listener& listener() override {
    return listener_;
  }

  [[nodiscard]] gradient_flow_summary flow() const override {
    return debug_.get<collect::gradient_flow>().result();
  }

  [[nodiscard]] info::debug_info info(const std::vector<finding>& findings) const override {
    auto collected = debug_.get<collect::debug_info>();
    for (const finding& found : findings) {
      collected.on_finding(found);
    }
    return collected.result();
  }

private:
  using collectors =
      pipeline<backend::raw, collect::debug_info, collect::gradient_flow, threading::single>;

  collectors debug_;
  detail::replayer<collectors> listener_{debug_};
};

} // namespace

std::unique_ptr<collector_replay> collector_replay::make(std::optional<debug_config> config,
                                                         bool with_info) {
  debug_config settings = std::move(config).value_or(debug_config{});
  if (!with_info) {
    settings.enable_tensor_inspection = false;
  }
  return std::make_unique<collecting>(settings);
}

} // namespace tensorvigil::tool
