#pragma once

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

#include "support/scratch_directory.hpp"

// A target is a namespace with `seeds()`, which makes sound inputs, and `run(input)`.
namespace fuzz {

using inputs = std::vector<std::string>;

/// libFuzzer takes the abort for a crash, and keeps the input.
inline void require(bool holds, const char* claim) {
  if (!holds) {
    std::fprintf(stderr, "This does not hold: %s\n", claim);
    std::abort();
  }
}

inline std::string scratch_path(const std::string& name) {
  static const fixture::scratch_directory folder;
  return folder / name;
}

inline void write_file(const std::string& path, std::string_view bytes) {
  std::ofstream file(path, std::ios::binary);
  require(static_cast<bool>(file << bytes << std::flush), "a scratch file can be written");
}

/// Gives the path, for a parser that wants one.
inline std::string scratch_file(const std::string& name, std::string_view bytes) {
  const std::string path = scratch_path(name);
  write_file(path, bytes);
  return path;
}

/// A text file under tests/, as a seed.
inline std::string test_file(const std::string& name) {
  const std::string here = __FILE__;
  const std::string bytes = fixture::contents_of(here.substr(0, here.rfind('/')) + "/../" + name);
  require(!bytes.empty(), "a seed can be read");
  return bytes;
}

/// Of ASCII text, with a byte-order mark.
inline std::string as_utf16(std::string_view text) {
  std::string out = "\xff\xfe";
  for (const char each : text) {
    out += {each, '\0'};
  }
  return out;
}

} // namespace fuzz
