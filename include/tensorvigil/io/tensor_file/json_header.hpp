#pragma once

#include <cstdint>

#include <tensorvigil/io/json_tree.hpp>

// The limits of a safetensors header, and of an index of shards.
namespace tensorvigil::detail {

inline constexpr std::uint64_t max_json_bytes = 100'000'000; // as in safetensors
inline constexpr json_limits header_limits{.values = 4'000'000};

} // namespace tensorvigil::detail
