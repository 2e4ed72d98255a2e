#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/pipeline/presets.hpp>
#include <tensorvigil/pipeline/replay.hpp>
#include <tensorvigil/pipeline/threading.hpp>

#include "run/replays.hpp"

namespace tensorvigil::tool {
namespace {

class detecting final : public detector_replay {
public:
  // The pipeline's own notices are about a live run. The census and the settings have ours.
  explicit detecting(const debug_config& config)
      : debug_(config, limits{.max_sites = max_sites, .max_findings = max_findings},
               log_sink([](severity /*level*/, std::string_view /*message*/) {})) {}

  trace_listener& listener() override {
    return listener_;
  }

  [[nodiscard]] run_snapshot snapshot() const override {
    return debug_.snapshot();
  }

private:
  using detectors =
      pipeline<backend::raw, preset::training_with<>, collect::flight_recorder, threading::single>;

  detectors debug_;
  detail::replayer<detectors> listener_{debug_};
};

} // namespace

std::unique_ptr<detector_replay> detector_replay::make(const std::optional<debug_config>& config) {
  return std::make_unique<detecting>(config.value_or(debug_config{}));
}

} // namespace tensorvigil::tool
