#pragma once

#include <cstdint>
#include <optional>

#include <ggml.h>

#include <tensorvigil/backend/ggml/tensor.hpp>
#include <tensorvigil/io/tensor_file/gguf_type.hpp>

namespace tensorvigil {

/// Lets `list_tensors` read GGUF files.
inline std::optional<gguf_type> ggml_file_types(std::uint32_t number) {
  if (number >= GGML_TYPE_COUNT) {
    return std::nullopt;
  }
  const auto type = static_cast<ggml_type>(number);
  const ggml_type_traits& traits = *ggml_get_type_traits(type);
  if (traits.blck_size == 0) {
    return std::nullopt; // it has been withdrawn
  }
  return gguf_type{traits.type_name, static_cast<std::uint64_t>(traits.blck_size), traits.type_size,
                   detail::ggml::plain_dtype(type), traits.to_float};
}

} // namespace tensorvigil
