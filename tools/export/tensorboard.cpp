#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <system_error>
#include <vector>

#include <tensorvigil/core/text.hpp>

#include "console.hpp"
#include "export/exporter.hpp"
#include "export/tensorboard_run.hpp"

namespace tensorvigil::tool::exporting {
namespace {

namespace fs = std::filesystem;
using detail::text;

/// The same every time, so that an export replaces the one before and nothing else.
constexpr const char* file_name = "events.out.tfevents.0.tensorvigil";
/// Each has a file open until the end.
constexpr std::uint32_t max_runs = 500;

class tensorboard final : public exporter {
public:
  explicit tensorboard(const export_options& options)
      : folder_(options.output), inputs_(options.traces.paths) {
    if (options.output == "-") {
      throw refusal("TensorBoard reads a folder, not standard output. Give -o a folder.");
    }
    std::error_code absent;
    if (fs::exists(folder_, absent) && !fs::is_directory(folder_, absent)) {
      throw refusal({.file = options.output, .reason = "is not a folder, as TensorBoard needs."});
    }
    open(0); // a folder that cannot be written is better known before a long read
  }

  void add(const moment& when, const tensor_row& row) override {
    open(when.run).add(when, row);
  }

  void add(const moment& when, const scalar_row& row) override {
    open(when.run).add(when, row);
  }

  void add(const moment& when, const op_row& row) override {
    if (row.nanoseconds) {
      open(when.run).add_time(when, "op.nanoseconds/", row.name, *row.nanoseconds);
    }
  }

  void add(const moment& when, const edge_row& row) override {
    open(when.run).add_time(when, "edge.nanoseconds/", text({row.from, " -> ", row.to}),
                            row.nanoseconds);
  }

  void end_step(const moment& when, bool skipped) override {
    open(when.run).end_step(when, skipped);
  }

  void finish(const assessment& verdict) override {
    const std::size_t digits = std::to_string(verdict.findings.size()).size();
    std::size_t count = 0;
    for (const placed_finding& placed : verdict.findings) {
      const std::string number = std::to_string(++count);
      open(placed.run).add(placed, std::string(digits - number.size(), '0') + number);
    }
    for (auto& [index, run] : runs_) {
      run.commit();
      if (run.steps_went_back()) {
        warn(text({"Steps go back within run ", index + 1,
                   ". TensorBoard may hide the points that they pass over."}));
      }
    }
    remove_earlier_runs();
  }

private:
  /// TensorBoard takes each folder for a run. In one folder, a restart would hide the steps that it
  /// repeats, which are those that led to it.
  [[nodiscard]] fs::path path_of(std::uint32_t run) const {
    return run == 0 ? folder_ / file_name : folder_ / text({"run-", run + 1}) / file_name;
  }

  tensorboard_run& open(std::uint32_t run) {
    if (current_ != runs_.end() && current_->first == run) {
      return current_->second;
    }
    if (run >= max_runs) {
      throw refusal(text(
          {"TensorBoard's export takes up to ", max_runs, " runs. Give fewer traces, or --last."}));
    }
    if (current_ != runs_.end()) {
      current_->second.flush();
    }
    current_ = runs_.try_emplace(run, path_of(run).string(), inputs_).first;
    return current_->second;
  }

  /// An earlier export may have had more runs, which would now pass for this one's.
  void remove_earlier_runs() const {
    for (std::uint32_t run = 1; run < max_runs; ++run) {
      std::error_code ignored;
      const fs::path stale = path_of(run);
      if (!runs_.contains(run) && fs::is_regular_file(stale, ignored)) {
        fs::remove(stale);
        if (!fs::is_symlink(stale.parent_path(), ignored)) {
          fs::remove(stale.parent_path(), ignored); // only if that left it empty
        }
      }
    }
  }

  fs::path folder_;
  std::vector<std::string> inputs_;
  std::map<std::uint32_t, tensorboard_run> runs_;
  std::map<std::uint32_t, tensorboard_run>::iterator current_ = runs_.end();
};

} // namespace

std::unique_ptr<exporter> tensorboard_exporter(const export_options& options) {
  return std::make_unique<tensorboard>(options);
}

} // namespace tensorvigil::tool::exporting
