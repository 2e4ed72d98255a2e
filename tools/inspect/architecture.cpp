// `inspect --architecture`.
#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <string>
#include <vector>

#include <tensorvigil/analyze/checkpoint_architecture.hpp>
#include <tensorvigil/io/config_json.hpp>
#include <tensorvigil/io/tensor_files.hpp>

#include "commands.hpp"
#include "console.hpp"
#include "inspect/architecture.hpp"
#include "inspect/ggml.hpp"
#include "summary/phrases.hpp"

namespace tensorvigil::tool {
namespace {

/// "7/2" or "1x7/1/2": a kernel, then perhaps a stride and a dilation.
sliding_window parsed_window(const std::string& words) {
  sliding_window out;
  const char* at = words.data();
  const char* const end = at + words.size();
  for (axes* const part : {&out.kernel, &out.stride, &out.dilation}) {
    *part = {};
    char next = 'x';
    while (next == 'x') {
      std::int64_t value = 0;
      at = std::from_chars(at, end, value).ptr;
      part->push_back(value);
      if (value >= 1 && at == end && !part->truncated()) {
        return out;
      }
      next = value >= 1 && at != end ? *at++ : '?';
    }
    if (next != '/') {
      break;
    }
  }
  throw refusal(detail::text({"--windows: ", detail::quoted{words},
                              " is not KERNEL[/STRIDE[/DILATION]], as in 3, 7/2 or 1x7/1/2."}));
}

architecture_analysis_config config_in(const std::string& file) {
  const loaded_config loaded = load_config(file);
  if (loaded.error) {
    throw refusal(loaded.error->message());
  }
  warn(detail::text(
      {detail::quoted{file}, ": inspect --architecture uses only architecture_analysis_config."}));
  return loaded.config.architecture_analysis_config;
}

/// The outer modules: as many levels as fit a screen, and at least one.
std::string module_table(const architecture_result& model) {
  using detail::structure::grouped;
  const auto shown = [](const auto& bytes) { return bytes ? grouped(*bytes) : "-"; };
  std::vector<std::vector<std::string>> rows;
  for (std::size_t levels = 1, count = 0; count < model.modules.size(); ++levels) {
    decltype(rows) deeper = {{"module", "parameters", "bytes", "dtypes", "buffer values"}};
    for (const module_size& each : model.modules) {
      if (each.level <= levels) {
        deeper.push_back({each.name, grouped(each.parameters), shown(each.bytes),
                          detail::structure::dtypes_of(each), grouped(each.buffer_values)});
      }
    }
    if (levels > 1 && deeper.size() > 40) {
      return phrases::table("", rows) + "--json lists the modules inside these.\n\n";
    }
    rows = deeper;
    count = rows.size() - 1;
  }
  return rows.empty() ? "" : phrases::table("", rows) + "\n";
}

std::string as_text(const architecture_result& model) {
  const analysis worded = model.to_analysis();
  std::string out = module_table(model) + styled(style::bold, printable(worded.headline)) + "\n";
  for (const std::string& note : worded.notes) {
    out += phrases::line({note});
  }
  for (const finding& found : model.findings) {
    const std::string seen = detail::text({detail::quoted{found.site}, " ", found.message});
    detail::append(out, {"\n", styled(style::yellow, printable(seen)), "\n",
                         phrases::line({"  Next: ", found.advice})});
  }
  return out;
}

} // namespace

exit_status run_architecture(const inspect_options& options) {
  std::vector<sliding_window> windows(options.windows.size());
  std::ranges::transform(options.windows, windows.begin(), parsed_window);
  checkpoint_options chosen{.windows = windows};
  if (options.config_file) {
    chosen.config = config_in(*options.config_file);
  }
  // A count that lacks a shard would mislead, so nothing is shown after a failure.
  const tensor_listing listing = list_tensors(options.paths, built_in_gguf_types());
  for (const failure& cause : listing.failures) {
    std::fprintf(stderr, "tensorvigil: %s\n", printable(cause.message()).c_str());
  }
  if (!listing.failures.empty()) {
    return exit_status::could_not_run;
  }
  const checkpoint_result result = analyze_checkpoint(listing.tensors, chosen);
  if (result.error) {
    throw refusal(result.error->message());
  }
  print(options.json ? as_json(result.model) : as_text(result.model));
  return exit_status::clean;
}

} // namespace tensorvigil::tool
