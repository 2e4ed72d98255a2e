#include "export/event_file.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <limits>
#include <utility>

#include <tensorvigil/collect/info/binning.hpp>

namespace tensorvigil::tool::exporting {
namespace {

// Field numbers, by message, from TensorBoard's event.proto, summary.proto, histogram.proto and
// tensor.proto.
namespace in_event {
constexpr unsigned wall_time = 1;
constexpr unsigned step = 2;
constexpr unsigned file_version = 3;
constexpr unsigned summary = 5;
} // namespace in_event

namespace in_value {
constexpr unsigned tag = 1;
constexpr unsigned simple_value = 2;
constexpr unsigned histo = 5;
constexpr unsigned tensor = 8;
constexpr unsigned metadata = 9;
} // namespace in_value

namespace in_histogram {
constexpr unsigned min = 1;
constexpr unsigned max = 2;
constexpr unsigned num = 3;
constexpr unsigned sum = 4;
constexpr unsigned sum_squares = 5;
constexpr unsigned bucket_limit = 6;
constexpr unsigned bucket = 7;
} // namespace in_histogram

namespace in_tensor {
constexpr unsigned dtype = 1;
constexpr unsigned tensor_shape = 2;
constexpr unsigned string_val = 8;
} // namespace in_tensor

constexpr unsigned value_in_summary = 1;
constexpr unsigned plugin_data_in_metadata = 1;
constexpr unsigned name_in_plugin_data = 1;
constexpr std::uint64_t string_dtype = 7;

constexpr auto crc32c_table = [] {
  std::array<std::uint32_t, 256> table = {};
  for (std::uint32_t byte = 0; byte < table.size(); ++byte) {
    std::uint32_t crc = byte;
    for (int bit = 0; bit < 8; ++bit) {
      crc = (crc >> 1U) ^ ((crc & 1U) != 0 ? 0x82f6'3b78U : 0U);
    }
    table[byte] = crc;
  }
  return table;
}();

/// The bytes, and then their CRC-32C as TFRecord masks it.
void append_checked(std::string& out, std::string_view bytes) {
  std::uint32_t crc = ~std::uint32_t{0};
  for (const char byte : bytes) {
    crc = (crc >> 8U) ^ crc32c_table[(crc ^ static_cast<unsigned char>(byte)) & 0xffU];
  }
  out += bytes;
  append_little_endian(out, std::rotr(~crc, 15) + 0xa282'ead8U, 4);
}

} // namespace

event_file::event_file(std::string path, const std::vector<std::string>& inputs)
    : file_(std::move(path), inputs) {
  add_record(protobuf().bytes(in_event::file_version, "brain.Event:2"));
}

void event_file::add_scalar(point at, std::string_view tag, double value) {
  add_value(at, protobuf().f32(in_value::simple_value, value), tag);
}

void event_file::add_histogram(point at, std::string_view tag, const histogram& values,
                               double scale, std::optional<double> mean,
                               std::optional<double> stddev) {
  const double min = values.percentile(0).value_or(0);
  const double max = values.percentile(100).value_or(0);
  std::vector<double> limits;
  std::vector<double> counts;
  for (const std::uint64_t count : detail::collecting::rebin(values, min, max)) {
    counts.push_back(static_cast<double>(count));
    limits.push_back(scale * detail::collecting::edge_of(counts.size(), min, max));
  }
  const auto total = static_cast<double>(values.count());
  protobuf message;
  message.f64(in_histogram::min, scale * min)
      .f64(in_histogram::max, scale * max)
      .f64(in_histogram::num, total)
      .packed_f64(in_histogram::bucket_limit, limits)
      .packed_f64(in_histogram::bucket, counts);
  if (mean && stddev) {
    message.f64(in_histogram::sum, total * *mean)
        .f64(in_histogram::sum_squares, total * (*mean * *mean + *stddev * *stddev));
  }
  add_value(at, protobuf().message(in_value::histo, message), tag);
}

void event_file::add_text(point at, std::string_view tag, std::string_view markdown) {
  protobuf tensor;
  tensor.integer(in_tensor::dtype, string_dtype)
      .message(in_tensor::tensor_shape, {})
      .bytes(in_tensor::string_val, markdown);
  protobuf metadata;
  metadata.message(plugin_data_in_metadata, protobuf().bytes(name_in_plugin_data, "text"));
  add_value(at, protobuf().message(in_value::tensor, tensor).message(in_value::metadata, metadata),
            tag);
}

void event_file::commit() {
  file_.commit();
}

void event_file::add_value(point at, protobuf& value, std::string_view tag) {
  constexpr std::uint64_t last_step = std::numeric_limits<std::int64_t>::max();
  protobuf event;
  if (at.time) {
    event.f64(in_event::wall_time, static_cast<double>(*at.time) / 1e9);
  }
  event.integer(in_event::step, std::min(at.step, last_step));
  event.message(in_event::summary,
                protobuf().message(value_in_summary, value.bytes(in_value::tag, tag)));
  add_record(event);
}

void event_file::add_record(const protobuf& event) {
  std::string length;
  append_little_endian(length, event.encoded().size(), 8);
  std::string record;
  append_checked(record, length);
  append_checked(record, event.encoded());
  file_.write(record);
}

} // namespace tensorvigil::tool::exporting
