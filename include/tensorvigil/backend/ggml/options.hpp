#pragma once

#include <cstdint>
#include <string_view>

namespace tensorvigil {

/// What `attach` watches in ggml or llama.cpp. The text is copied.
struct ggml_options {
  /// A pattern of the nodes' names: "*" for every node. If empty, the layers' outputs.
  std::string_view nodes = {};
  /// Goes before each site's name, to keep two models in one pipeline apart.
  std::string_view prefix = {};
  /// One graph in this many, from the first, is also checked for the NaNs that quantized products
  /// hide from the watched nodes. With 0, none is.
  std::uint32_t audit_period = 64;
};

} // namespace tensorvigil
