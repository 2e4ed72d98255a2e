#include "run/inputs.hpp"

#include <algorithm>
#include <filesystem>
#include <set>
#include <string>
#include <system_error>

#include <tensorvigil/analyze/rank_traces/jobs.hpp>
#include <tensorvigil/io/config_json.hpp>

#include "console.hpp"

namespace tensorvigil::tool {
namespace {

namespace fs = std::filesystem;

/// A folder may hold other logs too, so only what begins as one of our traces is taken.
void add_folder(const std::string& folder, std::vector<std::string>& paths) {
  const std::size_t before = paths.size();
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (entry.path().extension() != ".jsonl") {
      continue;
    }
    if (detail::tracing::peek_header(entry.path().string())) {
      paths.push_back(entry.path().string());
    } else {
      warn(failure{entry.path().string(), "", "has no trace header, and is left out."}.message());
    }
  }
  if (paths.size() == before) {
    throw refusal(
        {.file = folder,
         .reason =
             error ? "cannot be read: " + error.message() + "."
                   : "is a folder with no .jsonl trace in it. For a dump, use inspect or diff."});
  }
}

/// A run, and the other ranks of its job.
std::set<std::string> runs_beside(const std::string& run,
                                  const std::vector<detail::trace_segment>& segments) {
  for (const detail::rank_job& job : detail::rank_jobs(segments)) {
    std::set<std::string> runs;
    for (const detail::rank_trace& trace : job.traces) {
      runs.insert(trace.segments.front().header.value_or(trace_header{}).run);
    }
    if (runs.contains(run)) {
      return runs;
    }
  }
  return {run};
}

} // namespace

std::vector<detail::trace_segment> find_segments(const trace_options& options) {
  std::vector<std::string> paths;
  for (const std::string& path : options.paths) {
    std::error_code absent;
    if (fs::is_directory(path, absent)) {
      add_folder(path, paths);
    } else {
      paths.push_back(path);
    }
  }
  std::vector<detail::trace_segment> segments = detail::trace_segments(paths);
  const auto latest =
      std::find_if(segments.rbegin(), segments.rend(),
                   [](const detail::trace_segment& each) { return each.header.has_value(); });
  if (options.last_run && latest != segments.rend()) {
    const std::set<std::string> last =
        runs_beside(latest->header.value_or(trace_header{}).run, segments);
    std::erase_if(segments, [&](const detail::trace_segment& each) {
      return each.header && !last.contains(each.header->run);
    });
  } else if (options.last_run && !fs::is_regular_file(segments.back().path)) {
    throw refusal("--last chooses among files, and cannot look ahead in a stream.");
  }
  return segments;
}

std::optional<debug_config> load_settings(const trace_options& options) {
  if (!options.config_file) {
    return std::nullopt;
  }
  loaded_config loaded = load_config(*options.config_file);
  if (loaded.error) {
    throw refusal(loaded.error->message());
  }
  for (const std::string& note : loaded.notes) {
    warn(note);
  }
  debug_config& config = loaded.config;
  for (const std::string_view key : config.without_effect()) {
    warn(detail::text({"The configuration sets ", key, ", which no feature reads."}));
  }
  if (config.sampling_rate.value_or(1) != 1 || !config.hooks.empty()) {
    warn("sampling_rate and hooks act on tensors, so they have no effect on a trace.");
  }
  if (config.statistics_only) {
    throw refusal("statistics_only cannot be applied to a trace after the fact. Set it in the run "
                  "that records the trace, and leave it out here.");
  }
  return config;
}

} // namespace tensorvigil::tool
