#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <tensorvigil/core/incident.hpp>
#include <tensorvigil/core/snapshot.hpp>
#include <tensorvigil/probe.hpp>

#include "support/captured_log.hpp"

// A pipeline cannot be compiled by nvcc, so CUDA files get theirs from host.cpp.
namespace cuda_host {

namespace tv = tensorvigil;

/// A tensor, a scalar, an op or an activity, as the pipeline saw it.
struct sighting {
  std::string name = {};
  tv::run_state run = {};
  std::string device = {};
  tv::statistics stats = {};
  double value = 0;
  std::optional<std::uint64_t> nanoseconds = {};
  std::optional<std::uint64_t> ended = {};
  std::optional<std::uint64_t> bytes = {};
  std::vector<std::string> inputs = {};
};

enum class kind : std::uint8_t {
  guard,   ///< stops at a non-finite value, and asks for nothing else
  profiled ///< also asks for the cheap statistics, ops, activities and capacities
};

struct pipeline {
  explicit pipeline(kind which);
  pipeline(const pipeline&) = delete;
  pipeline& operator=(const pipeline&) = delete;

  fixture::captured_log log;
  std::vector<sighting> seen; ///< all but the gauges
  std::vector<std::string> gauges;
  std::vector<tv::capacity_info> capacities; ///< without their devices' names
  std::function<void(tv::incident&)> on_incident;

  std::shared_ptr<void> owned;
  tv::probe debug;
  std::function<tv::run_snapshot()> snapshot;
  std::function<void(std::uint64_t)> watch_one_in;
  /// Calls `use` with a new request.
  std::function<void(const std::string& id, const std::function<void(tv::probe)>& use)> serve;
};

} // namespace cuda_host
