#pragma once

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

#include <tensorvigil/core/event.hpp>
#include <tensorvigil/core/tensor_data.hpp>
#include <tensorvigil/core/text.hpp>
#include <tensorvigil/io/failure.hpp>
#include <tensorvigil/io/json_builder.hpp>
#include <tensorvigil/io/new_file.hpp>
#include <tensorvigil/io/npy_writer.hpp>
#include <tensorvigil/os/descriptor.hpp>
#include <tensorvigil/os/path.hpp>
#include <tensorvigil/os/process.hpp>

namespace tensorvigil::detail {

/// Writes a folder of .npy files and their index. A line follows its file, unbuffered, so that the
/// index of a run that crashed lists only whole tensors.
class dump_writer {
public:
  /// Empty until it is open.
  [[nodiscard]] const std::string& folder() const noexcept {
    return folder_;
  }

  [[nodiscard]] std::uint64_t saved() const noexcept {
    return saved_;
  }

  /// Whether the folder is that of a process which this one was forked from.
  [[nodiscard]] bool inherited() const noexcept {
    return index_.is_open() && process_ != process_id();
  }

  /// Takes `wanted`, or `wanted-2` and so on if that holds a dump.
  std::optional<failure> open(const std::string& wanted) {
    for (std::size_t copy = 1;; ++copy) {
      const std::string folder = copy == 1 ? wanted : text({stem_of(wanted), "-", copy});
      if (const std::error_code error = make_directories(folder)) {
        return failure{folder, {}, error.message() + "."};
      }
      index_ = descriptor::claim(join_path(folder, index_name));
      if (index_.is_open()) {
        folder_ = folder;
        process_ = process_id();
        return append(header);
      }
      if (errno != EEXIST) {
        return failure{join_path(folder, index_name), {}, system_reason("")};
      }
    }
  }

  /// What `add` would write, with the index's first line if that is still to come.
  [[nodiscard]] std::uint64_t bytes_for(const tensor_event& event) const {
    const std::uint64_t values = event.stats.count * size_of(npy_stored_type(event.layout.type));
    return npy_header(event.layout).size() + values +
           line_for(event, file_stem(event) + ".npy").size() +
           (index_.is_open() ? 0 : header.size());
  }

  std::optional<failure> add(const tensor_event& event, const tensor_data& tensor) {
    const auto [path, error] = write_new_file(
        folder_, file_stem(event), ".npy", [&](std::FILE* out) { return write_npy(out, tensor); });
    if (error) {
      return failure{path, {}, error.message() + "."};
    }
    const std::string_view file = std::string_view(path).substr(file_name_start(path));
    std::optional<failure> failed = append(line_for(event, file));
    if (failed) {
      std::remove(path.c_str());
    } else {
      ++saved_;
    }
    return failed;
  }

private:
  static constexpr std::string_view index_name = "index.jsonl";
  static constexpr std::string_view header = "{\"schema\":\"tensorvigil/dump/1\"}\n";

  /// A folder such as "." or "/" has no name to number, so the copies go inside it.
  static std::string stem_of(const std::string& folder) {
    const std::string path = folder.substr(0, folder.find_last_not_of('/') + 1);
    const std::string name = path.substr(file_name_start(path));
    return name.find_first_not_of('.') == std::string::npos ? join_path(folder, "dump") : path;
  }

  /// Numbered, so that a listing is in the order of execution.
  [[nodiscard]] std::string file_stem(const tensor_event& event) const {
    constexpr std::size_t digits = 6;
    std::string number = text({saved_});
    number.insert(0, number.size() < digits ? digits - number.size() : 0, '0');
    return text({number, "_", file_name_part(event.site.name)});
  }

  static std::string line_for(const tensor_event& event, std::string_view file) {
    std::string line;
    json_builder json(line);
    json.open('{').field("name", event.site.name).field("role", name_of(event.site.role));
    json.field("step", event.run.step).field("file", file);
    json.field("dtype", name_of(event.layout.type)).given("scope", event.run.scope).close('}');
    return line += '\n';
  }

  std::optional<failure> append(std::string_view line) {
    if (index_.write(line) == line.size()) {
      index_size_ += line.size();
      return std::nullopt;
    }
    failure failed{join_path(folder_, index_name), {}, system_reason("")};
    static_cast<void>(index_.truncate(index_size_));
    return failed;
  }

  std::string folder_;
  descriptor index_;
  std::uint64_t process_ = 0;
  std::uint64_t index_size_ = 0;
  std::uint64_t saved_ = 0;
};

} // namespace tensorvigil::detail
