#pragma once

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <deque>
#include <iterator>
#include <list>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/collect/flow/frame.hpp>
#include <tensorvigil/core/text.hpp>
#include <tensorvigil/io/csv_text.hpp>
#include <tensorvigil/io/escape.hpp>
#include <tensorvigil/report/file.hpp>

namespace tensorvigil {

namespace detail::reporting {

/// As Rust's `{:.8e}` writes it: 1.00000000e-3.
inline std::string csv_number(double value) {
  if (!is_finite(value)) {
    return classify(value) == float_class::nan ? "NaN" : "inf";
  }
  char buffer[32];
  char* const end =
      std::to_chars(buffer, buffer + sizeof(buffer), value, std::chars_format::scientific, 8).ptr;
  char* const sign = std::find(buffer, end, 'e') + 1;
  int exponent = 0;
  std::from_chars(sign + 1, end, exponent);
  return text({std::string(buffer, sign), *sign == '-' ? -exponent : exponent});
}

inline std::string_view heat_cell(const layer_gradient_info& layer) noexcept {
  // Space, and the light, medium, dark and full blocks.
  constexpr const char* shades[] = {" ", "\xe2\x96\x91", "\xe2\x96\x92", "\xe2\x96\x93",
                                    "\xe2\x96\x88"};
  if (layer.non_finite_count != 0 || !is_finite(layer.flow_intensity)) {
    return "!";
  }
  return shades[std::lround(4 * std::clamp(layer.flow_intensity, 0.0, 1.0))];
}

inline std::size_t columns_of(std::string_view label) noexcept {
  const auto begins = [](char c) { return (static_cast<unsigned char>(c) & 0xc0U) != 0x80U; };
  return static_cast<std::size_t>(std::count_if(label.begin(), label.end(), begins));
}

} // namespace detail::reporting

namespace report {

/// One row for each layer of each frame.
inline std::string to_csv(const std::deque<gradient_frame>& frames) {
  using detail::reporting::csv_number;
  std::string out = "step,layer,mean_abs_grad,max_abs_grad,grad_norm,is_vanishing,is_exploding\n";
  for (const gradient_frame& frame : frames) {
    for (const layer_gradient_info& layer : frame.layers) {
      detail::append(out, {frame.step, ",", detail::csv_field(layer.name), ",",
                           layer.mean_abs_grad ? csv_number(*layer.mean_abs_grad) : "", ",",
                           csv_number(layer.max_abs_grad), ",", csv_number(layer.grad_norm),
                           layer.is_vanishing ? ",1" : ",0", layer.is_exploding ? ",1\n" : ",0\n"});
    }
  }
  return out;
}

/// A row for each layer and a column for each of the latest frames, shaded by flow intensity.
inline std::string heat_map(const std::deque<gradient_frame>& frames,
                            std::size_t max_columns = 80) {
  namespace impl = detail::reporting;
  const std::size_t columns = std::min(frames.size(), max_columns);
  if (columns == 0) {
    return "No gradient frames.\n";
  }
  struct row {
    std::string label;
    std::vector<std::string_view> cells;
  };
  const std::size_t first = frames.size() - columns;
  std::list<row> rows;
  std::map<std::string_view, std::list<row>::iterator> by_name;
  std::size_t width = 0;
  std::string ruler;
  for (std::size_t column = 0; column < columns; ++column) {
    ruler += static_cast<char>('0' + column % 10);
    auto next = rows.begin(); // a layer that appears late goes after its neighbour
    for (const layer_gradient_info& layer : frames[first + column].layers) {
      const auto [found, added] = by_name.try_emplace(layer.name);
      if (added) {
        found->second = rows.insert(next, {detail::escaped(layer.name, detail::controls::escape),
                                           std::vector<std::string_view>(columns, " ")});
        width = std::max(width, impl::columns_of(found->second->label));
      }
      found->second->cells[column] = impl::heat_cell(layer);
      next = std::next(found->second);
    }
  }
  std::string out =
      detail::text({"Gradient flow, steps ", frames[first].step, " to ", frames.back().step,
                    " (! is not finite)\n", std::string(width + 2, ' '), ruler, "\n"});
  for (const row& each : rows) {
    detail::append(out, {each.label, std::string(width - impl::columns_of(each.label), ' '), " |"});
    for (const std::string_view cell : each.cells) {
      out += cell;
    }
    out += "|\n";
  }
  return out;
}

} // namespace report

} // namespace tensorvigil
