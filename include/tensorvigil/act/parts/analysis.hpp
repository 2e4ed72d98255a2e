#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/act/parts/figures.hpp>
#include <tensorvigil/core/text.hpp>
#include <tensorvigil/io/value_reader.hpp>

// A tensor's description in words. Each line begins with a newline and an indent.
namespace tensorvigil::detail {

inline std::string headline(std::string_view name, const tensor_layout& layout) {
  return text({quoted{name}, " is ", name_of(layout.type), " ", layout.shape, "."});
}

/// The tensor's figures that are known, with a line for each topic.
inline std::string figure_lines(const subject& source) {
  std::string out;
  auto topic = figure::topic::run;
  std::size_t on_line = 0;
  for (const figure& each : figures) {
    const auto value = each.of(source);
    if (value && each.about != figure::topic::run) {
      const bool continues = each.about == topic || each.about == figure::topic::tally;
      const bool full = each.about == figure::topic::level && on_line == 5;
      on_line = continues && !full ? on_line + 1 : 1;
      topic = each.about;
      append(out, {on_line == 1 ? "\n  " : ", ", each.name, " ", figure_text(*value)});
    }
  }
  return out;
}

/// "3 of 8 (0-1, 5)", with no more than the first few ranges.
inline std::string index_ranges(const std::vector<bool>& marked) {
  constexpr std::size_t max_ranges = 8;
  std::string list;
  std::size_t count = 0;
  std::size_t ranges = 0;
  for (std::size_t at = 0; at < marked.size(); ++at) {
    if (!marked[at]) {
      continue;
    }
    const std::size_t first = at;
    while (at + 1 < marked.size() && marked[at + 1]) {
      ++at;
    }
    count += at - first + 1;
    if (++ranges <= max_ranges) {
      append(list, {ranges == 1 ? "" : ", ", first, at == first ? "" : text({"-", at})});
    }
  }
  return text({count, " of ", marked.size(), " (", list, ranges > max_ranges ? ", ...)" : ")"});
}

/// Where the non-finite values lie. One bad row points to a sample, one bad channel to a weight.
inline std::string bad_value_lines(const tensor_data& tensor, const non_finite_counts& bad) {
  std::string out;
  if (bad.total() == 0) {
    return out;
  }
  const axes& shape = tensor.layout().shape;
  const auto list = [&](const char* name, const occurrences& kind) {
    if (kind.count != 0) {
      append(out, {"\n  ", name, ": ", kind.count, ", the first at ", unravel(kind.first, shape)});
    }
  };
  list("NaN", bad.nan);
  list("+Inf", bad.positive_infinity);
  list("-Inf", bad.negative_infinity);

  std::vector<std::vector<bool>> marked;
  for (const std::int64_t extent : shape) {
    marked.emplace_back(static_cast<std::size_t>(extent));
  }
  for_each_value(tensor, [&](std::uint64_t position, std::uint64_t bits) {
    if (f64_format::classify(bits) > float_class::normal) {
      const axes index = unravel(position, shape);
      for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        marked[axis][static_cast<std::size_t>(index[axis])] = true;
      }
    }
  });
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    append(out, {"\n  Indices with bad values on axis ", axis, ": ", index_ranges(marked[axis])});
  }
  return out;
}

inline std::string tensor_analysis(std::string_view name, const tensor_data& tensor,
                                   const subject& source) {
  return headline(name, tensor.layout()) + figure_lines(source) +
         bad_value_lines(tensor, source.stats.non_finite);
}

} // namespace tensorvigil::detail
