#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <tensorvigil/io/trace_reader.hpp>
#include <tensorvigil/pipeline/pipeline.hpp>
#include <tensorvigil/pipeline/playback.hpp>

namespace tensorvigil {

namespace detail {

/// Passes the events of a trace to a pipeline's detectors and collectors. Its actions run too, but
/// find no tensor. The findings that the trace recorded are not passed on.
template <class Pipeline>
class replayer : public trace_listener {
public:
  explicit replayer(Pipeline& debug) noexcept : debug_(debug) {}

  void on_fact(const fact_event& event) override {
    debug_.run_info(event.key, event.value);
  }
  void on_tensor(const tensor_event& event) override {
    play(event);
  }
  void on_scalar(const scalar_event& event) override {
    play(event);
  }
  void on_op(const op_event& event) override {
    play(event);
  }
  void on_edge(const edge_event& event) override {
    play(event);
  }
  void on_activity(const activity_event& event) override {
    play(event);
  }
  void on_collective(const collective_event& event) override {
    play(event);
  }
  void on_analysis(const analysis_event& event) override {
    play(event);
  }
  void on_skip(const skip_event& event) override {
    play(event);
  }
  void on_step(const step_event& event) override {
    play(event);
  }
  void on_resume(const resume_event& event) override {
    play(event);
  }
  void on_end(const end_event& event) override {
    requests_.erase(event.run.request);
  }

private:
  void play([[maybe_unused]] const auto& event) {
    if constexpr (Pipeline::enabled()) {
      detail::playback::play(stream_for(event.run), event);
    }
  }

  auto& stream_for(const run_state& run) {
    if (!run.scope) {
      return detail::access::stream(debug_);
    }
    auto request = requests_.find(run.request);
    if (request == requests_.end()) {
      request = requests_.emplace(run.request, debug_.scope(*run.scope)).first;
    }
    return detail::access::stream(request->second);
  }

  Pipeline& debug_;
  std::map<std::uint64_t, typename Pipeline::scope_type> requests_;
};

} // namespace detail

struct replay_result {
  std::optional<failure> error = {};  ///< what came before it has been replayed
  std::vector<failure> warnings = {}; ///< a cut-off line, a gap, a restart

  explicit operator bool() const noexcept {
    return !error;
  }
};

/// Replays a trace, with all the segments beside it. A pipeline with the recorded one's detectors
/// and settings raises the same findings, unless the trace is sampled, private or has a gap.
template <class Pipeline>
[[nodiscard]] replay_result replay(const std::string& path, Pipeline& debug) {
  struct noting : detail::replayer<Pipeline> {
    using detail::replayer<Pipeline>::replayer;

    void on_run(const trace_header& /*header*/) override {
      if (std::exchange(begun, true)) {
        warnings.push_back({.reason = "the program was restarted, and the pipeline sees one run."});
      }
    }
    void on_gap(const failure& what) override {
      warnings.push_back(what);
    }
    void on_warning(const failure& what) override {
      warnings.push_back(what);
    }

    bool begun = false;
    std::vector<failure> warnings;
  } listener(debug);
  std::optional<failure> error = read_trace(path, listener);
  return {std::move(error), std::move(listener.warnings)};
}

} // namespace tensorvigil
