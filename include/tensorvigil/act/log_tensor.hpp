#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include <tensorvigil/act/parts/excuses.hpp>
#include <tensorvigil/act/parts/measure.hpp>
#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/core/decode.hpp>
#include <tensorvigil/core/privacy.hpp>
#include <tensorvigil/core/text.hpp>

namespace tensorvigil::act {

/// Logs the finding, and then its tensor: dtype, shape, statistics, and the values around the
/// fault.
struct log_tensor {
  static constexpr auto kind = policy_kind::action;

  std::size_t max_values = 8; ///< all from the faulty element's row; 0 shows none

  class state;
};

class log_tensor::state {
public:
  explicit state(const log_tensor& settings) noexcept : max_values_(settings.max_values) {}

  // A template, so that a file compiles the kernels only if it uses this action.
  template <std::same_as<incident> Incident>
  TENSORVIGIL_COLD void on_finding(const finding& found, Incident& now) {
    now.announce();
    if (const auto* tensor = now.tensor(); tensor != nullptr && !tensor->gone()) {
      const bool blur = privacy_.applies(now, "log_tensor shows no values and rounds its figures");
      const statistics stats = detail::measure<Incident>(*tensor, need::moments);
      std::string out = overview(found, tensor->layout(), stats, blur);
      if (!blur) {
        append_values(out, *tensor, found.index ? ravel(*found.index, tensor->layout().shape) : 0);
      }
      now.log(found.severity, out);
    }
  }

private:
  static std::string overview(const finding& found, const tensor_layout& layout,
                              const statistics& stats, bool blur) {
    std::string out =
        detail::text({detail::quoted{found.site}, " is ", name_of(layout.type), " ", layout.shape});
    if (!stats.range) {
      return out + " with no finite values.";
    }
    if (blur && !blurred(0, stats.finite_count())) {
      return out + ".";
    }
    const auto shown = [&](std::optional<double> figure) {
      return (blur ? blurred(figure, stats.finite_count()) : figure).value_or(0);
    };
    detail::append(out, {". Its finite values run from ", shown(stats.min()), " to ",
                         shown(stats.max()), ", with mean ", shown(stats.mean()), " and deviation ",
                         shown(stats.stddev()), "."});
    return out;
  }

  void append_values(std::string& out, const tensor_data& tensor, std::uint64_t centre) const {
    const dtype type = tensor.layout().type;
    const axes& shape = tensor.layout().shape;
    if (max_values_ == 0 || centre >= detail::outline_of(tensor).size()) {
      return;
    }
    const auto row = static_cast<std::uint64_t>(shape.empty() ? 1 : shape[shape.size() - 1]);
    const std::uint64_t shown = std::min<std::uint64_t>(max_values_, row);
    const std::uint64_t column = centre % row;
    const std::uint64_t first =
        centre - column + std::min(column - std::min(column, shown / 2), row - shown);

    detail::append(out, {"\n  From index ", unravel(first, shape), ":"});
    std::uint64_t position = 0;
    detail::for_each_run(tensor, [&](detail::run values) {
      const std::uint64_t end = std::min(position + values.count, first + shown);
      for (std::uint64_t at = std::max(position, first); at < end; ++at) {
        std::uint64_t bits = 0;
        detail::decode(type, values.data + (at - position) * size_of(type), 1, &bits);
        detail::append(out, {"  ", detail::number{bits, is_floating(type) ? 4 : 0}});
      }
      position += values.count;
      return position < first + shown;
    });
  }

  std::size_t max_values_;
  detail::privacy_notice privacy_;
};

} // namespace tensorvigil::act
