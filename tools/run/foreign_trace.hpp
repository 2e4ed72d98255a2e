#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/collect/runtime/auditor.hpp>
#include <tensorvigil/core/name_table.hpp>

#include "run/assessment.hpp"
#include "run/census.hpp"

namespace tensorvigil::tool {

/// Makes rows and findings of a candle-graph trace, whose records are too few for the detectors.
class foreign_trace : public detail::candle::record_sink {
public:
  /// `rows` may be null.
  foreign_trace(census& counts, row_sink* rows) noexcept : counts_(counts), rows_(rows) {}

  void add(const detail::candle::run_record& record) override;
  void add(const detail::candle::tensor_record& record) override;
  void add(const detail::candle::operation_record& record) override;
  void add(const detail::candle::gradient_record& record) override;
  void add(const detail::candle::value_record& record) override;
  void add(const detail::candle::edge_record& record) override;

  /// Adds the findings that follow from the verdict's audit.
  void report(const detail::auditing::auditor& records, assessment& verdict) const;

private:
  struct sighting {
    std::string name;
    tensorvigil::role role;
    std::optional<std::uint64_t> step;
  };

  void put(std::optional<std::uint64_t> step, const tensor_row& row);
  [[nodiscard]] moment moment_of(std::optional<std::uint64_t> step) const noexcept;
  void remember(std::string_view id, std::string_view name);
  std::string_view name_behind(std::string_view id);

  census& counts_;
  row_sink* rows_;
  phase phase_ = phase::training;
  std::optional<sighting> first_non_finite_;
  detail::name_table<std::string> names_; // of recent tensors, by event id and by storage id
};

/// Adds a finding for each identity in the verdict's audit that is not the expected one.
void report_identity(assessment& verdict);

} // namespace tensorvigil::tool
