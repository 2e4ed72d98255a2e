#pragma once

#include <tensorvigil/io/tensor_file/gguf_type.hpp>

namespace tensorvigil::tool {

/// Null if the command was built without ggml.
gguf_types built_in_gguf_types() noexcept;

} // namespace tensorvigil::tool
