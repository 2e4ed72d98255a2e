#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "refusal.hpp"

// What each subcommand is given. They throw a refusal if they cannot run.
namespace tensorvigil::tool {

struct inspect_options {
  std::vector<std::string> paths;
  bool json = false;
  unsigned threads = 0; ///< 0 is one for each core
  std::optional<std::string> config_file;
  bool architecture = false;
  std::vector<std::string> windows;
};

/// What a run is compared with, and how.
struct comparison_options {
  std::string reference;
  std::optional<std::string> map_file;
  std::string precision;
  std::optional<double> tolerance;
};

struct diff_command_options {
  comparison_options against;
  std::string run;
  std::optional<std::string> config_file;
  bool json = false;
  bool all = false;
};

/// Which traces to read, and how.
struct trace_options {
  std::vector<std::string> paths;
  bool last_run = false;
  std::optional<std::string> only_run; ///< as a header names it
  std::optional<std::string> config_file;
  std::optional<std::string> analysis_id;
  std::optional<std::string> build_id;
};

struct summary_options {
  trace_options traces;
  comparison_options against; ///< with no reference, there is no comparison
  bool json = false;
  bool follow = false;
};

struct report_options {
  trace_options traces;
  comparison_options against; ///< likewise
  std::string output;
};

enum class export_format : std::uint8_t { tensorboard, perfetto, csv, dot, candle_graph };

struct export_options {
  trace_options traces;
  export_format format = export_format::csv;
  std::optional<int> candle_version;
  std::string output;
};

exit_status run_inspect(const inspect_options& options);
exit_status run_architecture(const inspect_options& options);
exit_status run_summary(const summary_options& options);
exit_status run_diff(const diff_command_options& options);
exit_status run_report(const report_options& options);
exit_status run_export(const export_options& options);

} // namespace tensorvigil::tool
