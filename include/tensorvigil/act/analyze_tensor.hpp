#pragma once

#include <concepts>

#include <tensorvigil/act/parts/analysis.hpp>
#include <tensorvigil/act/parts/excuses.hpp>
#include <tensorvigil/act/parts/measure.hpp>
#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/concepts.hpp>

namespace tensorvigil::act {

/// Logs the finding, and then all of its tensor's statistics, its percentiles, and the rows and
/// channels that hold non-finite values.
struct analyze_tensor {
  static constexpr auto kind = policy_kind::action;

  class state {
  public:
    explicit state(const analyze_tensor& /*settings*/) noexcept {}

    // A template, so that a file compiles the kernels only if it uses this action.
    template <std::same_as<incident> Incident>
    TENSORVIGIL_COLD void on_finding(const finding& found, Incident& now) {
      now.announce();
      if (const tensor_data* const tensor = detail::tensor_or_excuse(found, now, "analysed")) {
        const bool blur = privacy_.applies(now, "analyze_tensor rounds its figures");
        const statistics stats = detail::measure<Incident>(*tensor, detail::needs_of_figures);
        now.log(found.severity,
                detail::tensor_analysis(found.site, *tensor, {.stats = stats, .blur = blur}));
      }
    }

  private:
    detail::privacy_notice privacy_;
  };
};

} // namespace tensorvigil::act
