#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <tensorvigil/io/failure.hpp>
#include <tensorvigil/io/tensor_file/input_file.hpp>
#include <tensorvigil/io/tensor_file/npy.hpp>
#include <tensorvigil/io/tensor_file/stored_tensor.hpp>
#include <tensorvigil/io/tensor_file/zip_archive.hpp>

namespace tensorvigil::detail {

/// A .npz file is a zip archive of .npy files. Its other members are no tensors, and are left out.
inline std::optional<failure> read_npz(input_file& input, std::vector<stored_tensor>& out) {
  const std::string& path = input.found().path;
  std::vector<zip_member> members;
  if (auto error = read_zip_directory(input, members)) {
    return error;
  }
  std::set<std::string> names;
  for (const zip_member& member : members) {
    if (member.name.starts_with("__MACOSX/")) {
      continue;
    }
    const bool labelled = member.name.ends_with(".npy");
    stored_tensor tensor{.name = member.name.substr(0, member.name.size() - (labelled ? 4 : 0)),
                         .file = path,
                         .storage = {.source = bytes_of(input.found(), member), .seekable = false}};
    if (!labelled) { // NumPy goes by the content
      std::string start;
      const auto size = std::min<std::uint64_t>(member.size, npy_magic.size());
      if (auto error = read_start(tensor.storage.source, size, start)) {
        return error;
      }
      if (start != npy_magic) {
        continue;
      }
    }
    if (!names.insert(tensor.name).second) {
      return failure{path, member.place(), "this name is given twice."};
    }
    if (auto error = read_npy_header(tensor, member.size, member.place())) {
      return error;
    }
    out.push_back(std::move(tensor));
  }
  if (names.empty() && !members.empty()) {
    const bool torch = std::any_of(members.begin(), members.end(), [](const zip_member& member) {
      return member.name.ends_with("/data.pkl");
    });
    return failure{.file = path,
                   .reason = torch ? "is a PyTorch checkpoint. That is a pickle, which is never "
                                     "opened. Save the tensors as safetensors."
                                   : "is a zip archive with no .npy file in it."};
  }
  return std::nullopt;
}

} // namespace tensorvigil::detail
