#include <optional>
#include <string>
#include <utility>

#include <tensorvigil/analyze/diff.hpp>
#include <tensorvigil/io/config_json.hpp>
#include <tensorvigil/io/mapping_json.hpp>

#include "commands.hpp"
#include "console.hpp"
#include "diff/comparison.hpp"
#include "inspect/ggml.hpp"

namespace tensorvigil::tool {

diff_result compare(const comparison_options& options, const std::string& run,
                    const std::optional<std::string>& config_file) {
  diff_options settings{.precision = options.precision,
                        .tolerance = options.tolerance,
                        .gguf = built_in_gguf_types()};
  if (options.map_file) {
    loaded_mapping loaded = load_mapping(*options.map_file);
    if (loaded.error) {
      throw refusal(loaded.error->message());
    }
    settings.mapping = std::move(loaded.mapping);
  }
  if (config_file) {
    const loaded_config loaded = load_config(*config_file);
    if (loaded.error) {
      throw refusal(loaded.error->message());
    }
    if (loaded.config.statistics_only) {
      throw refusal("A diff shows values, so it cannot keep to statistics_only. Set that in the "
                    "runs that record the traces, and leave it out here.");
    }
    settings.config = loaded.config.differential_debugging_config;
  }
  diff_result result = diff(options.reference, run, settings);
  if (result.error) {
    // What was left over tells why nothing matched.
    const bool unmatched = result.tensors.empty() && result.error->place.empty();
    for (const std::string& note : unmatched ? result.to_analysis().notes : result.notes) {
      warn(note);
    }
    throw refusal(*result.error);
  }
  return result;
}

exit_status run_diff(const diff_command_options& options) {
  const diff_result result = compare(options.against, options.run, options.config_file);
  if (options.config_file) {
    warn("Of a configuration, diff uses only differential_debugging_config.");
  }
  print(options.json ? diff_json(result) : diff_text(result, options.all));
  return result.agrees() ? exit_status::clean : exit_status::trouble_found;
}

} // namespace tensorvigil::tool
