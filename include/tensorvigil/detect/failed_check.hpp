#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include <tensorvigil/core/analysis.hpp>
#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/core/private_analysis.hpp>

namespace tensorvigil::detect {

/// Raises the findings of each result that is given to `record`. A repeat of a kind at a site is an
/// echo of the first, until `resume()`, unless it is more severe.
struct failed_check {
  static constexpr auto kind = policy_kind::detector;
  static constexpr auto name = "failed_check";
  static constexpr auto group = feature_group::model_diagnostics;
  static constexpr bool per_scope = true;

  class state;
};

class failed_check::state {
public:
  explicit state(const failed_check& /*settings*/) noexcept {}

  TENSORVIGIL_COLD void on_analysis(const analysis_event& event, reporter& report) {
    for (finding found : event.result.findings) {
      const auto first = std::ranges::find_if(raised_, [&](const cause& each) {
        return each.kind == found.kind && each.site == found.site && each.role == found.role &&
               each.level >= found.severity;
      });
      if (first != raised_.end()) {
        report.fold(first->id, {found.site, found.role});
        continue;
      }
      if (event.run.statistics_only) {
        detail::blur(found);
      }
      const finding_id id = report.raise(found);
      if (raised_.size() < max_causes) {
        raised_.push_back({found.kind, found.site, found.role, found.severity, id});
      }
    }
  }

  void on_resume(const resume_event& /*event*/, reporter& /*report*/) noexcept {
    raised_.clear();
  }

private:
  struct cause {
    std::string kind;
    std::string site;
    tensorvigil::role role;
    severity level;
    finding_id id;
  };

  static constexpr std::size_t max_causes = 1024; // later ones are raised each time

  std::vector<cause> raised_;
};

} // namespace tensorvigil::detect
