#pragma once

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include <tensorvigil/core/text.hpp>
#include <tensorvigil/io/failure.hpp>
#include <tensorvigil/io/tensor_file/format.hpp>
#include <tensorvigil/io/tensor_file/gguf.hpp>
#include <tensorvigil/io/tensor_file/input_file.hpp>
#include <tensorvigil/io/tensor_file/natural_order.hpp>
#include <tensorvigil/io/tensor_file/npy.hpp>
#include <tensorvigil/io/tensor_file/npz.hpp>
#include <tensorvigil/io/tensor_file/safetensors.hpp>
#include <tensorvigil/io/tensor_file/shard_index.hpp>
#include <tensorvigil/io/tensor_file/stored_tensor.hpp>
#include <tensorvigil/io/tensor_file/stored_values.hpp>

// Reads .npy, .npz, .safetensors and .gguf files. Link tensorvigil::zip.
namespace tensorvigil {

struct tensor_listing {
  std::vector<stored_tensor> tensors = {};
  std::vector<failure> failures = {}; ///< a file with a bad header gives one, and no tensor
};

namespace detail {

class tensor_lister {
public:
  tensor_listing listing;

  explicit tensor_lister(gguf_types types) noexcept : gguf_types_(types) {}

  void add(const std::filesystem::path& path) {
    std::error_code ignored; // opening the file says what is wrong
    if (!std::filesystem::is_directory(path, ignored)) {
      add_file(path, path.stem().string(), format_by_name(path.filename().string()));
    } else if (!add_folder(path, "")) {
      listing.failures.push_back(
          {.file = path.string(),
           .reason = "has no .npy, .npz or .safetensors file in it, nor a .gguf."});
    }
  }

private:
  /// The tensors in a file; empty if it could not be read.
  using contents = std::optional<std::set<std::string>>;

  /// False if it has nothing to read or to report.
  bool add_folder(const std::filesystem::path& folder, const std::string& prefix) {
    namespace fs = std::filesystem;
    std::error_code error;
    const fs::path real = fs::canonical(folder, error);
    const auto [known, is_new] = folders_.try_emplace(error ? folder : real);
    bool& found = known->second;
    if (!is_new) {
      return found; // named twice, or reached again by a link
    }
    std::set<std::string, natural_order> names;
    for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
         entry.increment(error)) {
      names.insert(entry->path().filename().string());
    }
    if (error) {
      found = true;
      listing.failures.push_back(
          {.file = folder.string(), .reason = text({"cannot be read: ", error.message(), "."})});
    }
    for (const std::string& name : names) {
      if (name.starts_with('.')) {
        continue; // .git, .cache, and the ._ files of macOS
      }
      const fs::path path = folder / name;
      if (fs::is_directory(path, error)) {
        found = add_folder(path, text({prefix, name, "/"})) || found;
      } else if (const std::optional<tensor_format> label = format_by_name(name)) {
        add_file(path, prefix + path.stem().string(), label);
        found = true;
      }
    }
    return found;
  }

  /// Lists a file unless that has been done, as it has for a shard that lies beside its index.
  const contents& add_file(const std::filesystem::path& path, const std::string& npy_name,
                           std::optional<tensor_format> label) {
    // The last link is not followed: two names for one blob are two files.
    std::error_code error;
    const auto folder = std::filesystem::canonical(path.parent_path() / ".", error);
    const auto [known, is_new] = files_.try_emplace(error ? path : folder / path.filename());
    if (is_new) {
      known->second.emplace(); // so that an index which names itself finds no tensor there
      std::vector<stored_tensor> found;
      if (const auto problem = read_file(path.string(), npy_name, label, found)) {
        listing.failures.push_back(*problem);
        known->second.reset();
      } else {
        for (stored_tensor& tensor : found) {
          known->second->insert(tensor.name);
          listing.tensors.push_back(std::move(tensor));
        }
      }
    }
    return known->second;
  }

  std::optional<failure> read_file(const std::string& path, const std::string& npy_name,
                                   std::optional<tensor_format> label,
                                   std::vector<stored_tensor>& out) {
    input_file input(path);
    const std::string start = input.text_at(0, signature_bytes);
    const std::optional<tensor_format> format = format_by_content(start, label);
    if (!format) {
      return input.error().value_or(failure{.file = path, .reason = explain_unknown(start)});
    }
    if (label && label != format) {
      return failure{.file = path,
                     .reason = text({"is mislabelled: it should be ", describe(*label),
                                     ", but it is ", describe(*format), "."})};
    }
    switch (*format) {
    case tensor_format::npy:
      out.push_back({.name = npy_name, .file = path, .storage = {bytes_of(input.found())}});
      return read_npy_header(out.back(), input.found().size);
    case tensor_format::npz:
      return read_npz(input, out);
    case tensor_format::safetensors:
      return read_safetensors(input, out);
    case tensor_format::gguf:
      if (gguf_types_ == nullptr) {
        return failure{.file = path,
                       .reason = "is a GGUF file, and this program was built without ggml. For the "
                                 "command, configure with -DTENSORVIGIL_COMMAND_GGML=ON."};
      }
      return read_gguf(input, gguf_types_, out);
    default:
      return add_shards(input);
    }
  }

  std::optional<failure> add_shards(input_file& input) {
    shard_index index;
    if (auto error = read_shard_index(input, index)) {
      return error;
    }
    const std::filesystem::path folder = std::filesystem::path(input.found().path).parent_path();
    for (const auto& [shard, names] : index) {
      const contents& held = add_file(folder / shard, {}, tensor_format::safetensors);
      const auto absent = [&](const std::string& name) { return held && !held->contains(name); };
      if (const auto name = std::find_if(names.begin(), names.end(), absent); name != names.end()) {
        listing.failures.push_back(
            {input.found().path, tensor_place(*name), text({"it is not in ", quoted{shard}, "."})});
      }
    }
    return std::nullopt;
  }

  gguf_types gguf_types_;
  std::map<std::filesystem::path, bool> folders_;
  std::map<std::filesystem::path, contents> files_;
};

} // namespace detail

/// Reads the headers of files, indexes of shards and folders. Each file is listed once. For GGUF,
/// pass `ggml_file_types`, from <tensorvigil/backend/ggml/file_types.hpp>.
[[nodiscard]] inline tensor_listing list_tensors(std::span<const std::string> paths,
                                                 gguf_types types = nullptr) {
  detail::tensor_lister lister(types);
  for (const std::string& path : paths) {
    lister.add(path);
  }
  return std::move(lister.listing);
}

} // namespace tensorvigil
