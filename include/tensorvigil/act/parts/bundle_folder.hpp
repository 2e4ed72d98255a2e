#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include <tensorvigil/act/parts/reproduce_script.hpp>
#include <tensorvigil/core/incident.hpp>
#include <tensorvigil/io/incident_json.hpp>
#include <tensorvigil/io/new_file.hpp>
#include <tensorvigil/io/npy_writer.hpp>

// Puts an incident on disk, within the budget.
namespace tensorvigil::detail {

/// Makes `directory/stem`, or `stem-2` and so on if that exists. The path is absolute, as a trace
/// that names it may be read from anywhere.
inline written_file make_new_folder(const std::string& directory, std::string_view stem) {
  written_file made{directory, {}};
  const std::string parent =
      std::filesystem::absolute(directory.empty() ? "." : directory, made.error).string();
  made.error = made.error ? made.error : make_directories(parent);
  for (std::size_t copy = 1; !made.error; ++copy) {
    made.path = join_path(parent, copy == 1 ? std::string(stem) : text({stem, "-", copy}));
    if (std::filesystem::create_directory(made.path, made.error)) {
      break;
    }
    made.error = made.error == std::errc::file_exists ? std::error_code() : made.error;
  }
  return made;
}

inline std::error_code write_text(const std::string& folder, std::string_view name,
                                  std::string_view content) {
  const auto fill = [&](std::FILE* out) {
    return std::fwrite(content.data(), 1, content.size(), out) == content.size();
  };
  return write_new_file(folder, name, "", fill).error;
}

/// The smallest go first, so that the most fit. Gives the bytes that they took.
inline std::uint64_t write_arrays(const std::string& folder, std::vector<bundled_array>& arrays,
                                  incident& now) {
  std::vector<std::pair<std::uint64_t, bundled_array*>> by_size;
  for (bundled_array& each : arrays) {
    if (each.absent.empty()) {
      by_size.emplace_back(npy_bytes(*each.values), &each);
    }
  }
  std::ranges::sort(by_size);
  std::uint64_t total = 0;
  for (const auto& [bytes, array] : by_size) {
    const auto fill = [values = array->values](std::FILE* out) { return write_npy(out, *values); };
    if (!now.claim_disk(bytes)) {
      array->absent = text({"its ", bytes, " bytes would pass max_saved_bytes"});
    } else if (const std::error_code error = write_new_file(folder, array->file, "", fill).error) {
      now.refund_disk(bytes);
      array->absent = "it could not be written: " + error.message().substr(0, 80);
    } else {
      total += bytes;
    }
  }
  return total;
}

struct written_bundle {
  written_file folder; ///< after an error, nothing of it is left
  std::vector<bundled_array> arrays = {};
};

/// Empty if the budget has no room even for the description and the script.
inline std::optional<written_bundle> write_bundle(const std::string& directory,
                                                  std::string_view stem, incident_record record,
                                                  incident& now) {
  // The description is written last, as it says which arrays are there, but is paid for first.
  constexpr std::size_t longest_excuse = 128;
  const std::uint64_t reserved = reproduce_script.size() + incident_json(record).size() +
                                 longest_excuse * record.arrays.size();
  if (!now.claim_disk(reserved)) {
    return std::nullopt;
  }
  written_file folder = make_new_folder(directory, stem);
  if (folder.error) {
    now.refund_disk(reserved);
    return written_bundle{std::move(folder)};
  }
  folder.error = write_text(folder.path, "reproduce.py", reproduce_script);
  const std::uint64_t of_arrays = folder.error ? 0 : write_arrays(folder.path, record.arrays, now);
  const std::string description = incident_json(record);
  folder.error =
      folder.error ? folder.error : write_text(folder.path, "incident.json", description);
  if (folder.error) {
    std::error_code ignored;
    std::filesystem::remove_all(folder.path, ignored);
    now.refund_disk(reserved + of_arrays);
  } else {
    now.refund_disk(
        reserved - std::min<std::uint64_t>(reserved, reproduce_script.size() + description.size()));
  }
  return written_bundle{std::move(folder), std::move(record.arrays)};
}

} // namespace tensorvigil::detail
