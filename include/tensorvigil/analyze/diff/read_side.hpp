#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/diff/side.hpp>
#include <tensorvigil/io/execution_order.hpp>
#include <tensorvigil/io/tensor_files.hpp>
#include <tensorvigil/io/trace_reader.hpp>

namespace tensorvigil::detail::diffing {

/// Lists a trace, a file or a folder. What it passes over goes to the notes.
class side_reader : trace_listener {
public:
  side_reader(std::string path, side& out, std::vector<std::string>& notes)
      : path_(std::move(path)), out_(out), notes_(notes) {}

  std::optional<failure> read(gguf_types gguf) {
    const std::filesystem::path path = path_;
    std::error_code absent;
    if (path.filename() == index_name) {
      return read_dump(path.parent_path());
    }
    if (std::filesystem::exists(path / index_name, absent)) {
      return read_dump(path);
    }
    if (path == "-" || path.extension() == ".jsonl" ||
        (!format_by_name(path_) && !std::filesystem::is_directory(path, absent) &&
         input_file(path_).text_at(0, 1) == "{" && tracing::peek_header(path_))) {
      out_.executed_in_order = true;
      return read_trace(path_, *this);
    }
    return read_files(gguf);
  }

private:
  static constexpr const char* index_name = "index.jsonl";

  std::optional<failure> read_files(gguf_types gguf) {
    tensor_listing listing = list_tensors({&path_, 1}, gguf);
    if (!listing.failures.empty()) {
      return listing.failures.front();
    }
    std::map<std::string, std::size_t> places;
    const std::string first_file = listing.tensors.empty() ? "" : listing.tensors.front().file;
    if (format_by_name(first_file) == tensor_format::safetensors) {
      for (std::string& name : safetensors_order(first_file)) {
        places.emplace(std::move(name), places.size());
      }
    }
    const auto place = [&](const stored_tensor& tensor) {
      const auto found = places.find(tensor.name);
      return found == places.end() ? places.size() : found->second;
    };
    std::ranges::sort(listing.tensors, [&](const stored_tensor& a, const stored_tensor& b) {
      if (place(a) != place(b)) {
        return place(a) < place(b);
      }
      return a.name == b.name ? natural_order{}(a.file, b.file) : natural_order{}(a.name, b.name);
    });
    for (stored_tensor& tensor : listing.tensors) {
      add_stored({.name = tensor.name}, tensor);
    }
    out_.executed_in_order = !places.empty();
    out_.nameless = first_file == path_ && format_by_name(path_) == tensor_format::npy;
    return std::nullopt;
  }

  std::optional<failure> read_dump(const std::filesystem::path& folder) {
    std::vector<dumped_tensor> index;
    if (auto error = read_dump_index((folder / index_name).string(), index, notes_)) {
      return error;
    }
    for (const dumped_tensor& line : index) {
      const std::string file = (folder / line.file).string();
      tensor_listing listing = list_tensors({&file, 1});
      if (!listing.failures.empty()) {
        return listing.failures.front();
      }
      if (listing.tensors.size() != 1) {
        return failure{.file = file, .reason = "is in the index, so it must hold one tensor."};
      }
      add_stored({line.name, line.role, line.step, line.scope}, listing.tensors.front());
      out_.entries.back().layout.type = line.type.value_or(out_.entries.back().layout.type);
    }
    out_.executed_in_order = true;
    return std::nullopt;
  }

  void add_stored(entry named, stored_tensor& tensor) {
    named.layout = stored_values(tensor).layout();
    named.source = std::move(tensor);
    out_.entries.push_back(std::move(named));
  }

  void on_run(const trace_header& header) override {
    if (run_ && run_ != header.run) {
      note("holds several starts of the program. Only the latest is compared.");
    }
    if (run_ != header.run) {
      out_ = {.executed_in_order = true};
      out_.facts.emplace();
      step_ends_.clear();
    }
    run_ = header.run;
  }

  void on_gap(const failure& what) override {
    step_ends_.clear();
    on_warning(what);
  }

  void on_warning(const failure& what) override {
    notes_.push_back(what.message());
  }

  void on_fact(const fact_event& event) override {
    if (out_.facts) {
      (*out_.facts)[std::string(event.key)] = event.value;
    }
  }

  void on_tensor(const tensor_event& event) override {
    digest figures = digest::of(event.stats);
    figures.blurred = event.run.statistics_only;
    out_.entries.push_back({std::string(event.site.name), event.site.role, event.run.step,
                            event.run.scope.value_or(""), event.layout, figures});
  }

  void on_skip(const skip_event& /*event*/) override {
    note("has tensors that the run could not read. They are not compared.");
  }

  void on_op(const op_event& event) override {
    if (event.op.nanoseconds) {
      out_.times.ops[std::string(event.op.name)].add(*event.op.nanoseconds);
    }
  }

  /// A step lasts from the end of the one before it, so the first has no time.
  void on_step(const step_event& event) override {
    const std::uint64_t now = event.run.recorded_at.value_or(0);
    const auto [before, is_first] = step_ends_.try_emplace(event.run.request, now);
    if (!is_first && now > before->second) {
      out_.times.steps.add(now - before->second);
    }
    before->second = now;
  }

  void on_end(const end_event& event) override {
    step_ends_.erase(event.run.request);
  }

  void note(const char* words) {
    std::string line = text({quoted{path_}, " ", words});
    if (std::ranges::find(notes_, line) == notes_.end()) {
      notes_.push_back(std::move(line));
    }
  }

  std::string path_;
  side& out_;
  std::vector<std::string>& notes_;
  std::optional<std::string> run_;
  std::map<std::uint64_t, std::uint64_t> step_ends_; // by request
};

} // namespace tensorvigil::detail::diffing
