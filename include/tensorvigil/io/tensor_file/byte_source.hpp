#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/io/failure.hpp>
#include <tensorvigil/io/tensor_file/input_file.hpp>

namespace tensorvigil::detail {

/// A multiple of every element's size, and small enough to be scanned from the cache.
inline constexpr std::uint64_t chunk_bytes = std::uint64_t{1} << 18U;

/// Receives bytes, which it may overwrite. Only the last chunk is shorter than `chunk_bytes`.
using chunk_sink = std::function<void(std::span<std::byte>)>;

/// Streams a range of a file, or of an archive's member. Threads may share one.
using byte_source = std::function<std::optional<failure>(std::uint64_t offset, std::uint64_t size,
                                                         const chunk_sink&)>;

/// Hands on `size` bytes, which `fill(chunk)` makes. Stops if that gives false.
template <class Filler>
bool pump(std::uint64_t size, const Filler& fill, const chunk_sink& sink) {
  std::vector<std::byte> buffer(std::min(size, chunk_bytes));
  while (size != 0) {
    const std::span chunk(buffer.data(), std::min(size, chunk_bytes));
    if (!fill(chunk)) {
      return false;
    }
    sink(chunk);
    size -= chunk.size();
  }
  return true;
}

inline byte_source bytes_of(found_file file) {
  return [file = std::move(file)](std::uint64_t at, std::uint64_t size, const chunk_sink& sink) {
    input_file input(file);
    const auto fill = [&](std::span<std::byte> chunk) {
      return input.read(std::exchange(at, at + chunk.size()), chunk);
    };
    pump(size, fill, sink);
    return input.error();
  };
}

/// Replaces `out` with the first `size` bytes.
inline std::optional<failure> read_start(const byte_source& source, std::uint64_t size,
                                         std::string& out) {
  out.clear();
  return source(0, size, [&](std::span<std::byte> chunk) {
    out.append(reinterpret_cast<const char*>(chunk.data()), chunk.size());
  });
}

inline std::uint64_t little_endian(std::string_view bytes) noexcept {
  std::uint64_t value = 0;
  for (std::size_t i = bytes.size(); i-- > 0;) {
    value = value << 8U | static_cast<unsigned char>(bytes[i]);
  }
  return value;
}

} // namespace tensorvigil::detail
