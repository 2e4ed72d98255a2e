#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <tensorvigil/analyze/graph_analysis/wording.hpp>
#include <tensorvigil/analyze/memory_profile/result.hpp>
#include <tensorvigil/core/snapshot.hpp>
#include <tensorvigil/probe.hpp>

namespace tv = tensorvigil;

// Pipelines behind handles, so that the files that parse LibTorch do not compile them too.
namespace watchers {

struct seen_op {
  std::string name;
  std::string type;
  std::vector<std::string> inputs;
  bool timed;
};

struct watcher {
  std::shared_ptr<void> owner;
  tv::probe debug;
  std::function<tv::run_snapshot()> snapshot = {};
  std::function<watcher(int)> request = {};
  std::function<void(unsigned)> watch_one_in = {};
  const std::vector<seen_op>* ops = nullptr;
  std::function<tv::graph_result()> graph = {};
  std::function<tv::memory_result()> memory = {};

  /// Those above Low, as "kind role site".
  [[nodiscard]] std::vector<std::string> alarms() const;
  [[nodiscard]] tv::finding first_alarm() const;
  [[nodiscard]] bool has_site(const std::string& name, tv::role which) const;
};

/// The training preset. It stops at a non-finite value, and lists the ops.
watcher training();
/// The guard, which throws.
watcher throwing();
/// The lint of ops, alone.
watcher linting();
/// The analysis of the graph, alone.
watcher graphing();
/// The profile of memory, beside the detector of leaks.
watcher profiling();

} // namespace watchers
