#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "report/buckets.hpp"
#include "report/distribution.hpp"
#include "report/track.hpp"
#include "run/rows.hpp"

namespace tensorvigil::tool::page {

/// One site's line of the table, and what is shown when it is selected.
class tensor_history {
public:
  explicit tensor_history(const site& where) : name_(where.name), role_(where.role) {}

  /// `sites` is the number of histories that share the page.
  void add(const moment& when, const tensor_row& row, std::size_t sites);
  void write(json_stream& out, std::size_t sites);

private:
  static constexpr budget points = {.total = 40960, .least = 8, .most = 1024};
  static constexpr budget snapshots = {.total = 12288, .least = 2, .most = 16};

  /// The last measurement of a figure that not every row has.
  struct latest {
    std::optional<double> value;
    std::optional<std::uint64_t> step;

    void take(const moment& when, std::optional<double> measured) noexcept;
  };

  struct charts {
    track range;
    track norm;
  };

  void add_to_table(const moment& when, const tensor_row& row);
  void add_to_charts(const moment& when, const tensor_row& row, std::size_t sites);

  std::string name_;
  role role_;
  std::string dtype_;
  std::optional<std::vector<std::int64_t>> shape_;
  std::uint64_t probes_ = 0;
  std::optional<std::uint64_t> faults_; // probes with unexpected values that are not finite
  std::uint64_t expected_ = 0;
  std::optional<double> min_;
  std::optional<double> max_;
  latest mean_;
  latest stddev_;
  latest norm_;
  latest zero_share_;

  // An evaluation's larger batch would look like a spike among the training steps.
  std::map<phase, charts> by_phase_;
  buckets<distribution> distributions_;
};

} // namespace tensorvigil::tool::page
