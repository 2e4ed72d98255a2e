#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "export/event_file.hpp"
#include "export/step_pool.hpp"
#include "run/assessment.hpp"
#include "run/rows.hpp"

namespace tensorvigil::tool::exporting {

/// One start of the program, as one event file. TensorBoard keeps only the last point that a tag
/// has at a step, so a site's probes wait in a pool until the site moves to another step.
class tensorboard_run {
public:
  tensorboard_run(std::string path, const std::vector<std::string>& inputs)
      : file_(std::move(path), inputs) {}

  void add(const moment& when, const tensor_row& row);
  void add(const moment& when, const scalar_row& row);
  void add_time(const moment& when, std::string_view group, std::string_view name,
                std::uint64_t nanoseconds);
  void end_step(const moment& when, bool skipped);
  /// `label` tells it from the run's other findings.
  void add(const placed_finding& placed, std::string_view label);
  /// Writes what is waiting, and frees its memory.
  void flush();
  void commit();

  [[nodiscard]] bool steps_went_back() const noexcept {
    return steps_went_back_;
  }

private:
  /// A tag is the group, which TensorBoard folds, then a tensor's figure, then the name.
  using series = std::pair<std::string, std::string>;

  template <class Pool>
  struct waiting {
    event_file::point at = {};
    Pool pool = {};
  };

  template <class Pool>
  Pool& pool_for(std::map<series, waiting<Pool>>& pools, series key, const moment& when);
  std::uint64_t step_of(const moment& when);
  void write(const series& key, const waiting<scalar_pool>& due);
  void write(const series& key, const waiting<tensor_pool>& due);

  event_file file_;
  std::map<series, waiting<scalar_pool>> scalars_;
  std::map<series, waiting<tensor_pool>> tensors_;
  std::size_t waiting_bytes_ = 0;
  std::uint64_t newest_request_ = 0;
  std::uint64_t request_steps_ = 0;
  bool request_step_ended_ = false;
  bool steps_went_back_ = false;
};

} // namespace tensorvigil::tool::exporting
