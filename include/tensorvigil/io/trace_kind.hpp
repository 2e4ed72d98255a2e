#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <tensorvigil/io/failure.hpp>
#include <tensorvigil/io/json_cursor.hpp>
#include <tensorvigil/io/line_reader.hpp>

namespace tensorvigil::detail {

enum class trace_kind : std::uint8_t { tensorvigil, candle_graph };

struct trace_kind_result {
  trace_kind kind = trace_kind::tensorvigil;
  std::optional<failure> error = {};
};

inline const char* not_a_trace(std::string_view start) noexcept {
  if (start.starts_with("\x1f\x8b") || start.starts_with("\x28\xb5\x2f\xfd")) {
    return "is compressed. Unpack it first.";
  }
  return start.starts_with("\x93NUMPY") || start.starts_with("PK")
             ? "holds tensors, not a trace. 'tensorvigil inspect' reads those."
             : "is not a trace: it does not begin with a JSON object.";
}

/// Tells by a file's first line, which is put back.
[[nodiscard]] inline trace_kind_result kind_of_trace(line_reader& lines) {
  const std::optional<std::string_view> first = lines.next();
  if (!first) {
    return {.error = lines.failed().value_or(failure{lines.path(), "", "is empty."})};
  }
  lines.put_back();
  if (first->front() != '{') {
    return {.error = failure{lines.path(), "", detail::not_a_trace(*first)}};
  }
  // One of ours that has lost its beginning should be told so.
  const std::optional<std::string> kind = detail::peek_text(*first, "kind");
  const bool ours = kind == "header" || kind == "context" || kind == "step" || kind == "op" ||
                    (kind && detail::peek_text(*first, "site"));
  return {.kind = ours ? trace_kind::tensorvigil : trace_kind::candle_graph};
}

} // namespace tensorvigil::detail
