#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <tensorvigil/analyze/diff/options.hpp>
#include <tensorvigil/analyze/diff/read_side.hpp>
#include <tensorvigil/analyze/diff/result.hpp>
#include <tensorvigil/analyze/diff/sides.hpp>
#include <tensorvigil/core/view.hpp>

// Finds where a run first departs from a reference. Link tensorvigil::zip.
namespace tensorvigil {

/// Each is a trace, a tensor file, or a folder of them. It holds the values of one pair at a time.
[[nodiscard]] inline diff_result diff(const std::string& reference, const std::string& run,
                                      const diff_options& options = {}) {
  using namespace detail::diffing;
  diff_result out{.error = check_options(options)};
  side theirs;
  side ours;
  if (!out.error) {
    out.error = side_reader(reference, theirs, out.notes).read(options.gguf);
  }
  if (!out.error) {
    out.error = side_reader(run, ours, out.notes).read(options.gguf);
  }
  if (!out.error) {
    compare_sides(theirs, ours, options, out);
  }
  return out;
}

/// Two tensors in memory, which go by `name` in the result.
[[nodiscard]] inline diff_result diff(const view& reference, const view& run,
                                      const diff_options& options = {},
                                      const std::string& name = "tensor") {
  using namespace detail::diffing;
  diff_result out{.error = check_options(options)};
  if (options.mapping || !options.config.enable_model_comparison) {
    out.error = {.reason = "two views take no mapping, and need enable_model_comparison."};
  }
  const auto prepare = [&](const view& tensor, const char* side) {
    specimen ready{tensor.layout()};
    ready.values = tensor.valid() ? dense::of(tensor) : std::nullopt;
    if (ready.values) {
      ready.format = precision_of(tensor.type());
    } else {
      const std::string_view why = tensor.valid() ? "it is too large" : describe(tensor.error());
      out.error = {.reason = detail::text({"the ", side, " cannot be read: ", why, "."})};
    }
    return ready;
  };
  specimen theirs = prepare(reference, "reference");
  specimen ours = prepare(run, "run");
  if (!out.error) {
    comparer(options, out).add(theirs, ours, {.name = name, .run_name = name});
  }
  return out;
}

} // namespace tensorvigil
