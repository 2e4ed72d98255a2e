#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "report/curves.hpp"
#include "report/gradient_norms.hpp"
#include "report/tensor_history.hpp"
#include "run/rows.hpp"

namespace tensorvigil::tool::page {

/// What the page draws, in memory that does not grow with the length of the run.
class timeline final : public row_sink {
public:
  static constexpr std::size_t max_sites = 16384;

  void add(const moment& when, const tensor_row& row) override;
  void add(const moment& when, const scalar_row& row) override;
  // Timings reach the page through the runtime audit.
  void add(const moment& /*when*/, const op_row& /*row*/) override {}
  void add(const moment& /*when*/, const edge_row& /*row*/) override {}
  void end_step(const moment& when, bool skipped) override;

  void write(json_stream& out);

private:
  struct name_hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  site_id id_of(std::string_view name, role which);
  void count(const moment& when, bool fault);

  std::array<std::unordered_map<std::string, site_id, name_hash, std::equal_to<>>, 4> ids_by_role_;
  std::vector<tensor_history> tensors_;
  gradient_norms gradients_;
  curves losses_; // apart, so that a crowd of other scalars does not coarsen them
  curves scalars_;

  step_span steps_;
  std::uint64_t rows_ = 0;
  std::uint64_t faults_ = 0;
  std::uint64_t stepless_ = 0;
  std::uint64_t left_out_ = 0;
  std::uint64_t skipped_steps_ = 0;
};

} // namespace tensorvigil::tool::page
