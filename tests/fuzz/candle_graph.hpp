#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/analyze/audit_trace.hpp>
#include <tensorvigil/io/candle_graph/writer.hpp>
#include <tensorvigil/io/candle_graph_reader.hpp>
#include <tensorvigil/io/line_reader.hpp>

#include "target.hpp"
#include "trace_seeds.hpp"

// A trace of candle-graph's, with its audit, and the lines of any text file.
namespace fuzz::candle_graph {

namespace tv = tensorvigil;

inline inputs seeds() {
  return candle_graph_seeds();
}

class line_writer : public tv::detail::candle::record_sink {
public:
  std::string lines;

  void add(const tv::detail::candle::run_record& record) override {
    write(record);
  }
  void add(const tv::detail::candle::tensor_record& record) override {
    write(record);
  }
  void add(const tv::detail::candle::operation_record& record) override {
    write(record);
  }
  void add(const tv::detail::candle::gradient_record& record) override {
    write(record);
  }
  void add(const tv::detail::candle::value_record& record) override {
    write(record);
  }
  void add(const tv::detail::candle::edge_record& record) override {
    write(record);
  }

private:
  void write(const auto& record) {
    tv::detail::candle::encode(lines, record, 3, true);
    lines += '\n';
  }
};

inline std::optional<std::string> rewritten(const std::string& path) {
  tv::detail::line_reader lines(path);
  line_writer writer;
  std::vector<tv::failure> warnings;
  return read_candle_graph(lines, writer, warnings) ? std::nullopt : std::optional(writer.lines);
}

inline std::optional<std::string> lines_of(const std::string& path, std::size_t block_bytes) {
  tv::detail::line_reader lines(path, block_bytes);
  std::string all;
  while (const std::optional<std::string_view> line = lines.next()) {
    all.append(*line).append("\n");
  }
  return lines.failed() ? std::nullopt : std::optional(all);
}

inline void run(std::string_view input) {
  const std::string text = with_repeats(input);
  const std::string path = scratch_file("input", text);
  // Whether a lone CR ends a line is decided by the first block.
  require(text.find('\r') != std::string::npos || lines_of(path, 65) == lines_of(path, 8192),
          "the lines do not depend on the blocks");

  const std::optional<std::string> first = rewritten(path);
  if (!first) {
    return;
  }
  static_cast<void>(tv::runtime::audit_trace(path, {.analysis_id = "a", .build_id = "b"}));
  // Ids that are not UTF-8 are escaped, and may then be another's.
  if (first->find("\\\\x") == std::string::npos) {
    require(rewritten(scratch_file("copy", *first)) == first, "what was written reads the same");
  }
}

} // namespace fuzz::candle_graph
