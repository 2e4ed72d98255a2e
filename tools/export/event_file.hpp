#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/core/histogram.hpp>

#include "export/protobuf.hpp"
#include "output_file.hpp"

namespace tensorvigil::tool::exporting {

/// What TensorBoard reads: `Event` messages in TFRecord frames. Tags and text are UTF-8.
class event_file {
public:
  struct point {
    std::uint64_t step = 0;
    std::optional<std::uint64_t> time = {}; ///< in nanoseconds since 1970
  };

  event_file(std::string path, const std::vector<std::string>& inputs);

  void add_scalar(point at, std::string_view tag, double value);
  /// `values` is not empty. Its edges are multiplied by `scale`, as the moments already are.
  void add_histogram(point at, std::string_view tag, const histogram& values, double scale,
                     std::optional<double> mean, std::optional<double> stddev);
  void add_text(point at, std::string_view tag, std::string_view markdown);
  void commit();

private:
  void add_value(point at, protobuf& value, std::string_view tag);
  void add_record(const protobuf& event);

  output_file file_;
};

} // namespace tensorvigil::tool::exporting
