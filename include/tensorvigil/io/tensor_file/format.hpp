#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <tensorvigil/core/text.hpp>
#include <tensorvigil/io/tensor_file/npy.hpp>

// What a file is by its first bytes, and what it claims to be by its name.
namespace tensorvigil::detail {

enum class tensor_format : std::uint8_t { npy, npz, safetensors, gguf, index };

inline constexpr std::size_t signature_bytes = 256;
inline constexpr std::string_view trace_start = R"({"kind":"header","schema":"tensorvigil/trace/)";

constexpr std::string_view describe(tensor_format format) noexcept {
  constexpr const char* names[] = {"a .npy file", "a zip archive (.npz)", "a .safetensors file",
                                   "a GGUF file", "JSON"};
  return names[static_cast<int>(format)];
}

inline std::optional<tensor_format> format_by_name(std::string name) {
  std::transform(name.begin(), name.end(), name.begin(), [](char c) {
    return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  });
  if (name.ends_with(".npy")) {
    return tensor_format::npy;
  }
  if (name.ends_with(".npz")) {
    return tensor_format::npz;
  }
  if (name.ends_with(".safetensors")) {
    return tensor_format::safetensors;
  }
  if (name.ends_with(".gguf")) {
    return tensor_format::gguf;
  }
  // Diffusers puts a variant in between: model.safetensors.index.fp16.json.
  if (name.ends_with(".json") && name.find(".safetensors.index.") != std::string::npos) {
    return tensor_format::index;
  }
  return std::nullopt;
}

inline std::optional<tensor_format> format_by_content(std::string_view start,
                                                      std::optional<tensor_format> label) noexcept {
  using namespace std::string_view_literals;
  if (start.starts_with(npy_magic)) {
    return tensor_format::npy;
  }
  if (start.starts_with("PK\3\4") || start.starts_with("PK\5\6")) {
    return tensor_format::npz;
  }
  if (start.starts_with("GGUF")) {
    return tensor_format::gguf;
  }
  // Safetensors has no magic string. The top half of a true length is zero, as no text is.
  const bool labelled = label == tensor_format::safetensors;
  if (start.size() > 8 && start[8] == '{' && (labelled || start.substr(4, 4) == "\0\0\0\0"sv)) {
    return tensor_format::safetensors;
  }
  if (start.starts_with(trace_start)) {
    return std::nullopt;
  }
  // Spaces, byte-order marks and the zero bytes of UTF-16 may come before the brace or a comment.
  const std::size_t first = start.find_first_not_of(" \t\r\n\0\xef\xbb\xbf\xfe\xff"sv);
  if (first != std::string_view::npos && first == start.find_first_of("{/#")) {
    return tensor_format::index;
  }
  return std::nullopt;
}

/// What to say of a file that has none of the formats.
inline std::string explain_unknown(std::string_view start) {
  if (start.empty()) {
    return "is empty.";
  }
  constexpr std::pair<std::string_view, const char*> known[] = {
      {"version https://git-lfs", "is a Git LFS pointer, not the data. Run: git lfs pull"},
      {trace_start, "is a trace, which holds no values. Run: tensorvigil summary"},
      {"<!DOCTYPE", "is a web page, as a failed download leaves behind."},
      {"<!doctype", "is a web page, as a failed download leaves behind."},
      {"<html", "is a web page, as a failed download leaves behind."},
      {"\x89HDF", "is an HDF5 file, which is not read."},
      {"\x1f\x8b", "is compressed with gzip. Unpack it first."}};
  for (const auto& [magic, explanation] : known) {
    if (start.starts_with(magic)) {
      return explanation;
    }
  }
  if (start.size() > 1 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5) {
    return "is a pickle, which is never opened. Save the tensors as safetensors or .npy.";
  }
  if (start.size() <= 8) {
    return text({"has only ", start.size(), " bytes: it is truncated, or no tensor file."});
  }
  return text({"is no .npy, .npz or .safetensors file, nor an index of shards: it starts with ",
               quoted{start.substr(0, 16)}, "."});
}

} // namespace tensorvigil::detail
