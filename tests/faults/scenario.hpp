#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <tensorvigil/core/finding.hpp>
#include <tensorvigil/probe.hpp>

namespace digits {
struct dataset;
} // namespace digits

namespace faults {

namespace tv = tensorvigil;

struct setup {
  const digits::dataset* data = nullptr;
  unsigned seed = 1;
  std::size_t width = 0;
  tv::probe probe = {};
};

/// What the first finding above Low must be.
struct fault {
  std::size_t onset = 0;
  std::vector<std::string> kinds = {};
  std::vector<std::string> sites = {};
  /// Whatever else the finding must get right, such as an index.
  std::function<bool(const tv::finding&)> details = [](const tv::finding&) { return true; };
};

/// A run's ground truth, measured without tensorvigil.
struct outcome {
  void require(const char* name, double value, double least, double most) {
    const bool holds = value >= least && value <= most;
    as_described = as_described && holds;
    measurements += std::string(" ") + name + "=" + std::to_string(value) + (holds ? "" : "(!)");
  }
  void require(const char* name, bool holds) {
    as_described = as_described && holds;
    measurements += std::string(" ") + name + (holds ? "" : "(!)");
  }

  std::optional<fault> expected = {}; ///< empty for a healthy run
  bool as_described = true;
  std::string measurements = {};
};

struct scenario {
  std::string row;
  std::string description;
  std::function<outcome(const setup&)> run;
};

std::vector<scenario> numeric_faults();
std::vector<scenario> learning_faults();
std::vector<scenario> inference_faults();
std::vector<scenario> checks();
std::vector<scenario> healthy_runs();
std::vector<scenario> variations();

/// Compares every layer's backward pass with finite differences.
outcome check_gradients(const digits::dataset& data);

} // namespace faults
