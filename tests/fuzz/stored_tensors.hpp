#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <tensorvigil/io/tensor_files.hpp>

#include "target.hpp"

// What holds for a tensor from a file of any format.
namespace fuzz {

inline std::string little_endian(std::uint64_t value, std::size_t bytes) {
  std::string out;
  for (; out.size() < bytes; value >>= 8U) {
    out += static_cast<char>(value);
  }
  return out;
}

/// No two of the first 256 are equal.
inline std::string counting_bytes(std::size_t count) {
  std::string out;
  while (out.size() < count) {
    out += static_cast<char>(out.size());
  }
  return out;
}

/// In row-major order. Empty if they cannot be read.
inline std::optional<std::string> values_of(const tensorvigil::stored_tensor& tensor) {
  const tensorvigil::stored_values values(tensor, 64 + tensor.count * 3);
  std::string bytes;
  values.for_each_block([&](const tensorvigil::view& block) {
    bytes.append(reinterpret_cast<const char*>(block.data()), block.size() * size_of(*tensor.type));
  });
  if (values.error()) {
    return std::nullopt;
  }
  require(tensorvigil::detail::outline_of(values).size() == tensor.count,
          "the layout has its count");
  require(bytes.size() == tensor.count * size_of(*tensor.type), "the values fill the shape");
  return bytes;
}

inline std::vector<tensorvigil::stored_tensor> list_and_read(const std::string& path,
                                                             tensorvigil::gguf_types types = {}) {
  const tensorvigil::tensor_listing listing = tensorvigil::list_tensors({&path, 1}, types);
  for (const tensorvigil::failure& each : listing.failures) {
    require(!each.file.empty() && !each.reason.empty(), "a failure has a file and a reason");
  }
  for (const tensorvigil::stored_tensor& tensor : listing.tensors) {
    require(tensor.type || !tensor.foreign.reason.empty(), "a foreign type has a reason");
    // Only an archive has checksums, which are checked with the values.
    require(values_of(tensor) || !tensor.type || !tensor.storage.seekable,
            "a tensor with a sound header can be read");
  }
  return listing.tensors;
}

} // namespace fuzz
