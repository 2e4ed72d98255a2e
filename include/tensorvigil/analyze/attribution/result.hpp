#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/core/analysis.hpp>
#include <tensorvigil/core/axes.hpp>
#include <tensorvigil/core/text.hpp>

namespace tensorvigil {

enum class attribution_status : std::uint8_t {
  computed,
  unavailable, ///< the method lacks something that it needs
  failed       ///< a callback or a setting was at fault
};

constexpr std::string_view name_of(attribution_status status) noexcept {
  constexpr const char* names[] = {"computed", "unavailable", "failed"};
  return names[static_cast<int>(status)];
}

struct attribution_result {
  std::string method = {}; ///< such as "integrated_gradients"
  attribution_status status = attribution_status::computed;
  std::string reason = {}; ///< unless it was computed

  std::vector<double> values = {};          ///< one for each feature; empty unless computed
  std::vector<double> standard_errors = {}; ///< empty unless the method samples
  axes shape = {};                          ///< of both: the input's, or the number of groups
  std::vector<std::string> feature_names = {};

  std::optional<std::size_t> target = {};        ///< the output, or the token of a rollout
  std::optional<double> output = {};             ///< at the input
  std::optional<double> baseline_output = {};    ///< of integrated gradients and Shapley values
  std::optional<double> completeness_error = {}; ///< sum of values - (output - baseline_output)
  std::uint64_t evaluations = 0;                 ///< inputs that went to the callbacks
  std::vector<std::string> notes = {};
  std::vector<finding> findings = {};

  [[nodiscard]] bool computed() const noexcept {
    return status == attribution_status::computed;
  }

  /// The features with the largest magnitudes, the largest first.
  [[nodiscard]] std::vector<std::size_t> top(std::size_t count) const {
    std::vector<std::size_t> order(values.size());
    std::iota(order.begin(), order.end(), std::size_t{0});
    const auto end = order.begin() + static_cast<std::ptrdiff_t>(std::min(count, order.size()));
    std::partial_sort(order.begin(), end, order.end(), [&](std::size_t a, std::size_t b) {
      const double lead = std::abs(values[a]) - std::abs(values[b]);
      return lead == 0 ? a < b : lead > 0;
    });
    return {order.begin(), end};
  }

  [[nodiscard]] analysis to_analysis() const;
};

namespace detail::attributing {

inline attribution_result unavailable(std::string_view method, std::string_view reason) {
  return {std::string(method), attribution_status::unavailable, std::string(reason)};
}

inline attribution_result failed(std::string_view method, std::string_view reason) {
  return {std::string(method), attribution_status::failed, std::string(reason)};
}

inline double sum_of_magnitudes(const std::vector<double>& values) noexcept {
  return std::accumulate(values.begin(), values.end(), 0.0,
                         [](double sum, double value) { return sum + std::abs(value); });
}

inline std::string label_of(const attribution_result& result, std::size_t feature) {
  return result.feature_names.empty() ? text({unravel(feature, result.shape)})
                                      : result.feature_names[feature];
}

inline std::string headline_of(const attribution_result& result) {
  if (!result.computed()) {
    const bool lacking = result.status == attribution_status::unavailable;
    return text({result.method, lacking ? " is unavailable. " : " failed. ", result.reason});
  }
  if (sum_of_magnitudes(result.values) == 0) {
    return text({"By ", result.method, ", every feature has the attribution 0."});
  }
  const std::size_t first = result.top(1).front();
  const std::string label = label_of(result, first);
  std::string out = text({"By ", result.method, ", ",
                          result.feature_names.empty() ? fragment(label) : quoted{label},
                          " counts most, with ", result.values[first]});
  if (!result.standard_errors.empty()) {
    append(out, {" (standard error ", about(result.standard_errors[first]), ")"});
  }
  out += ".";
  if (result.completeness_error) {
    append(out, {" The completeness error is ", about(*result.completeness_error),
                 ", in a change of ", *result.output - *result.baseline_output, "."});
  }
  return out;
}

inline std::vector<std::string> columns() {
  return {"feature", "attribution", "standard_error", "share"};
}

inline std::vector<std::vector<analysis::cell>> rows_of(const attribution_result& result,
                                                        std::size_t count) {
  using cell = analysis::cell;
  const double total = sum_of_magnitudes(result.values);
  const std::vector<std::size_t> features = result.top(count);
  std::vector<std::vector<cell>> rows;
  rows.reserve(features.size());
  for (const std::size_t feature : features) {
    const double value = result.values[feature];
    rows.push_back({label_of(result, feature), value,
                    result.standard_errors.empty() ? cell() : cell(result.standard_errors[feature]),
                    total == 0 ? cell() : cell(std::abs(value) / total)});
  }
  return rows;
}

} // namespace detail::attributing

inline analysis attribution_result::to_analysis() const {
  constexpr std::size_t most_rows = 100;
  analysis out{.kind = method,
               .headline = detail::attributing::headline_of(*this),
               .notes = notes,
               .columns = detail::attributing::columns(),
               .rows = detail::attributing::rows_of(*this, most_rows),
               .findings = findings};
  if (values.size() > most_rows) {
    out.notes.push_back(detail::text(
        {"The table has the largest ", most_rows, " of ", values.size(), " features."}));
  }
  return out;
}

} // namespace tensorvigil
