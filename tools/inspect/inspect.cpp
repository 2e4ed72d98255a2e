#include <algorithm>
#include <cstddef>
#include <cstdio>
#include <optional>
#include <string>
#include <vector>

#include <tensorvigil/core/privacy.hpp>
#include <tensorvigil/io/config_json.hpp>
#include <tensorvigil/io/tensor_files.hpp>

#include "commands.hpp"
#include "console.hpp"
#include "inspect/ggml.hpp"
#include "inspect/inspection.hpp"
#include "inspect/measure.hpp"

namespace tensorvigil::tool {
namespace {

bool asks_for_statistics_only(const std::string& config_file) {
  const loaded_config loaded = load_config(config_file);
  if (loaded.error) {
    throw refusal(loaded.error->message());
  }
  warn(detail::text({detail::quoted{config_file}, ": inspect uses only statistics_only, which is ",
                     loaded.config.statistics_only ? "true" : "false",
                     ". No other setting applies."}));
  return loaded.config.statistics_only;
}

f16_fit fit_of(dtype type, const statistics& found) {
  const double largest = found.abs_max().value_or(0);
  if (!is_floating(type) || largest == 0) {
    return f16_fit::fits;
  }
  const auto narrowed = static_cast<double>(float16::nearest(largest));
  if (!is_finite(narrowed)) {
    return f16_fit::overflows;
  }
  return narrowed == 0 ? f16_fit::vanishes : f16_fit::fits;
}

inspected_tensor figures_of(const stored_tensor& tensor, const statistics& found, bool blur) {
  const auto shown = [&](std::optional<double> figure) {
    return blur ? blurred(figure, found.finite_count()) : figure;
  };
  const non_finite_counts& bad = found.non_finite;
  inspected_tensor out{.stored = &tensor,
                       .nan_count = bad.nan.count,
                       .inf_count = bad.positive_infinity.count + bad.negative_infinity.count,
                       .zero_count = found.zeros,
                       .l2_norm = shown(found.l2_norm().value_or(0)), // the norm of no values
                       .min = shown(found.min()),
                       .max = shown(found.max()),
                       .mean = shown(found.mean()),
                       .stddev = shown(found.stddev()),
                       .in_f16 = fit_of(*tensor.type, found)};
  if (const auto first = bad.first()) {
    out.first_non_finite = detail::index_at(*first, tensor.shape);
  }
  return out;
}

exit_status conclude(const inspection& result) {
  for (const failure& cause : result.failures) {
    std::fprintf(stderr, "tensorvigil: %s\n", printable(cause.message()).c_str());
  }
  if (!result.failures.empty()) {
    return exit_status::could_not_run;
  }
  const auto non_finite = [](const inspected_tensor& t) { return t.first_non_finite.has_value(); };
  if (std::any_of(result.tensors.begin(), result.tensors.end(), non_finite)) {
    return exit_status::trouble_found;
  }
  // Status 0 promises that there is no NaN. Text beside the numbers takes nothing from that.
  for (const stored_tensor* const tensor : result.skipped) {
    if (tensor->foreign.may_hold_floats || result.tensors.empty()) {
      throw refusal({tensor->file, detail::tensor_place(tensor->name),
                     detail::text({"its dtype is ", detail::quoted{tensor->foreign.name},
                                   ", so it was not checked: ", tensor->foreign.reason})});
    }
  }
  return exit_status::clean;
}

} // namespace

exit_status run_inspect(const inspect_options& options) {
  const bool blur = options.config_file && asks_for_statistics_only(*options.config_file);
  const tensor_listing listing = list_tensors(options.paths, built_in_gguf_types());
  const std::vector<measurement> measured = measure(listing.tensors, options.threads);

  inspection result{.failures = listing.failures, .statistics_only = blur};
  for (std::size_t index = 0; index < measured.size(); ++index) {
    const stored_tensor& tensor = listing.tensors[index];
    if (!tensor.type) {
      result.skipped.push_back(&tensor);
    } else if (const std::optional<failure>& error = measured[index].error) {
      // A file that has changed fails each of its tensors in the same words.
      if (result.failures.empty() || result.failures.back().message() != error->message()) {
        result.failures.push_back(*error);
      }
    } else {
      result.tensors.push_back(figures_of(tensor, measured[index].found, blur));
    }
  }
  print(options.json ? as_json(result) : as_table(result));
  return conclude(result);
}

} // namespace tensorvigil::tool
