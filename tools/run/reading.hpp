#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <tensorvigil/config/debug_config.hpp>
#include <tensorvigil/io/candle_graph/records.hpp>
#include <tensorvigil/io/trace/listener.hpp>

#include "run/assessment.hpp"

namespace tensorvigil::tool {

/// Who else hears the traces. Any may be null.
struct audience {
  row_sink* rows = nullptr;
  trace_listener* events = nullptr;
  detail::candle::record_sink* records = nullptr;
};

/// One pass over some traces. Every failure throws a refusal.
class reading {
public:
  reading(const trace_options& options, const std::optional<debug_config>& config, audience others);
  ~reading();

  /// Reads all that is there, showing progress. The last file of a `growing` trace is kept open,
  /// and the next call goes on from there.
  void advance(bool growing);

  /// Whether the latest run has come to its end.
  [[nodiscard]] bool ended() const noexcept;

  [[nodiscard]] assessment verdict() const;

private:
  struct parts;
  std::unique_ptr<parts> parts_;
};

} // namespace tensorvigil::tool
