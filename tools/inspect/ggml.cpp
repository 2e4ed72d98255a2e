// The command's only file that depends on TENSORVIGIL_COMMAND_GGML.
#include "inspect/ggml.hpp"

#if defined(TENSORVIGIL_COMMAND_GGML)
#include <tensorvigil/backend/ggml/file_types.hpp>
#endif

namespace tensorvigil::tool {

gguf_types built_in_gguf_types() noexcept {
#if defined(TENSORVIGIL_COMMAND_GGML)
  return ggml_file_types;
#else
  return nullptr;
#endif
}

} // namespace tensorvigil::tool
