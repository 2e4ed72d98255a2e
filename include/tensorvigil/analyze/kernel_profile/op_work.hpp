#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <tensorvigil/analyze/graph_analysis/flops.hpp>
#include <tensorvigil/analyze/kernel_profile/peaks.hpp>

namespace tensorvigil::detail::kernels {

/// What one call of an op has to do.
struct op_work {
  std::optional<double> flops = {};
  std::optional<double> bytes = {}; ///< each input read once, and each output written once
  bool view = false;
  bool elementwise = false;
  bool can_reach_peak = false; ///< a product or a plain pass over memory; a tanh is neither

  /// The least seconds that the peaks allow: the roofline. Empty if they bound nothing.
  [[nodiscard]] std::optional<double> least_seconds(const machine_peaks& peaks) const noexcept {
    const double least = std::max(moving(peaks), computing(peaks));
    return least > 0 ? std::optional(least) : std::nullopt;
  }

  [[nodiscard]] bool memory_bound(const machine_peaks& peaks) const noexcept {
    return moving(peaks) >= computing(peaks);
  }

private:
  [[nodiscard]] double moving(const machine_peaks& peaks) const noexcept {
    return bytes && peaks.bytes_per_second ? *bytes / *peaks.bytes_per_second : 0;
  }

  [[nodiscard]] double computing(const machine_peaks& peaks) const noexcept {
    return flops && peaks.flops_per_second ? *flops / *peaks.flops_per_second : 0;
  }
};

inline bool is_view(const op_details& op) noexcept {
  const auto views_an_input = [&](const op_tensor& output) {
    return std::ranges::any_of(op.inputs, [&](const op_tensor& input) {
      return output.storage != 0 && input.storage == output.storage;
    });
  };
  return !op.outputs.empty() && std::ranges::none_of(op.inputs, &op_tensor::written) &&
         std::ranges::all_of(op.outputs, views_an_input);
}

inline bool is_shaped(const op_details& op) noexcept {
  const auto shaped = [](const op_tensor& each) { return graphs::elements_of(each).has_value(); };
  return !op.inputs.empty() && !op.outputs.empty() && std::ranges::all_of(op.inputs, shaped) &&
         std::ranges::all_of(op.outputs, shaped);
}

/// `op` is a view, or is shaped.
inline op_work work_of(std::string_view type, const op_details& op) {
  using graphs::formula;
  if (is_view(op)) {
    return {.view = true};
  }
  double bytes = 0;
  std::uint64_t read = 0;
  std::uint64_t largest = 0;
  for (const op_tensor& input : op.inputs) {
    bytes += static_cast<double>(graphs::bytes_of(input));
    read += graphs::elements_of(input).value_or(0);
    largest = std::max(largest, graphs::elements_of(input).value_or(0));
  }
  for (const op_tensor& output : op.outputs) {
    bytes += static_cast<double>(graphs::bytes_of(output));
  }
  std::string letters; // as in `rule_for`
  for (const char each : type) {
    const bool capital = each >= 'A' && each <= 'Z';
    letters.append(each == '_' ? 0 : 1, capital ? static_cast<char>(each - 'A' + 'a') : each);
  }
  const formula which = graphs::rule_for(type).formula;
  const std::uint64_t made = graphs::elements_of(op.outputs[0]).value_or(0);
  const bool copies = which == formula::none && read == made &&
                      matches("cont*|clone|dup|to|tocopy|cast|cat|concat|stack", letters);
  op_work work;
  if (which != formula::none) {
    work.flops = graphs::flop_counter(op, std::nullopt).count(which).flops;
  }
  // A gather reads only a part of its input, and a backward node has inputs that it does not show.
  if (!op.backward && (which != formula::none || copies) && letters != "mulmatid") {
    work.bytes = bytes;
  }
  work.elementwise = which == formula::per_element && made >= largest && letters != "cumsum";
  // Attention may skip what is masked, so its FLOPs are only a bound.
  const bool product = which >= formula::product && which != formula::attention;
  work.can_reach_peak = product || copies || matches("add|sub|mul|scale|neg|abs|relu|sum", letters);
  return work;
}

} // namespace tensorvigil::detail::kernels
