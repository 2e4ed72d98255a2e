#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include <tensorvigil/collect/flow/layer_order.hpp>

#include "report/curves.hpp"
#include "report/track.hpp"
#include "run/rows.hpp"

namespace tensorvigil::tool::page {

/// The L2 norm of each layer's gradients, and of all of them, at each step. As in
/// `collect::gradient_flow`, a site's last micro-batch counts.
class gradient_norms {
public:
  /// For every site of any role, in the order of their ids.
  void enrol(const site& where);
  /// `when` has a step.
  void add(const moment& when, site_id id, const tensor_row& row);
  void end_step(const moment& when);
  void write(json_stream& out);

private:
  static constexpr budget cells = {.total = 81920, .least = 16, .most = 1024};
  /// Steps that never end are summed when this many gradients are waiting.
  static constexpr std::size_t max_waiting = std::size_t{1} << 18U;

  struct probe {
    std::size_t layer;
    site_id id;
    std::size_t arrival;
    double norm; // NaN if some value was not finite
  };

  /// The run, the request and the step.
  using step_key = std::tuple<std::uint32_t, std::uint64_t, std::uint64_t>;

  void sum(const step_key& key, std::vector<probe>& probes);
  void make_room(const step_key& current);

  detail::collecting::layer_order order_;
  std::vector<std::size_t> layer_of_site_;
  std::map<std::size_t, track> layers_; // those with gradients
  curves total_;

  std::map<step_key, std::vector<probe>> waiting_;
  std::size_t waiting_count_ = 0;
  std::optional<step_key> summed_early_; // the highest such step
  bool split_ = false;                   // some step may have been summed in parts
};

} // namespace tensorvigil::tool::page
