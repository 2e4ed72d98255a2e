#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include <tensorvigil/core/name_table.hpp>
#include <tensorvigil/io/trace/listener.hpp>

#include "run/assessment.hpp"

namespace tensorvigil::tool {

/// Counts what traces hold, and notes what they lack.
class census : public trace_listener {
public:
  void on_run(const trace_header& header) override;
  void on_gap(const failure& what) override;
  void on_warning(const failure& what) override;
  void on_fact(const fact_event& event) override;
  void on_tensor(const tensor_event& event) override;
  void on_scalar(const scalar_event& event) override;
  void on_skip(const skip_event& event) override;
  void on_step(const step_event& event) override;
  void on_end(const end_event& event) override;

  [[nodiscard]] std::uint32_t runs() const noexcept {
    return counts_.runs;
  }

  void count_site(std::string_view name, role which);
  void report(assessment& verdict) const;

private:
  void note(std::string caveat);

  assessment counts_;
  std::array<detail::name_table<bool>, 4> sites_; // by role
  std::uint64_t more_caveats_ = 0;
  std::uint64_t skipped_ = 0;
  std::uint64_t thinned_ = 0;
  std::uint64_t unwatched_ = 0;
  bool sampled_ = false; // the current run's trace
  std::string first_skip_;
  std::uint32_t ended_runs_ = 0;
  bool has_tensors_ = false;
  bool has_figures_ = false;
};

} // namespace tensorvigil::tool
