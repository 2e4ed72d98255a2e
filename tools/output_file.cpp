#include "output_file.hpp"

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>
#include <utility>

#include <tensorvigil/io/failure.hpp>
#include <tensorvigil/io/tensor_file/format.hpp>
#include <tensorvigil/io/whole_file.hpp>
#include <tensorvigil/os/native_file.hpp>
#include <tensorvigil/os/process.hpp>

#include "refusal.hpp"

namespace tensorvigil::tool {
namespace {

namespace fs = std::filesystem;

bool holds_a_trace(const std::string& path) {
  std::string first(128, 0);
  std::ifstream(path, std::ios::binary).read(first.data(), std::ssize(first));
  const std::size_t start = first.find(detail::trace_start);
  return start <= 3; // after a byte-order mark, at most
}

void spare_traces(const std::string& path, const std::vector<std::string>& inputs) {
  bool precious = holds_a_trace(path);
  for (const std::string& input : inputs) {
    std::error_code absent;
    precious = precious || fs::equivalent(path, input, absent);
  }
  if (precious) {
    throw refusal(
        {.file = path, .reason = "is a trace, and is not replaced. Give -o another name."});
  }
}

} // namespace

output_file::output_file(std::string path, const std::vector<std::string>& inputs)
    : path_(std::move(path)) {
  if (path_ == "-") {
    file_ = stdout;
    return;
  }
  std::error_code ignored; // opening the file says what is wrong
  const fs::file_status existing = fs::status(path_, ignored);
  if (fs::is_regular_file(existing)) {
    spare_traces(path_, inputs);
  }
  if (existing.type() == fs::file_type::not_found || fs::is_regular_file(existing)) {
    target_ =
        fs::is_symlink(path_, ignored) ? detail::landing_place(path_, ignored).string() : path_;
    fs::create_directories(fs::path(target_).parent_path(), ignored);
    draft_ = detail::text({target_, ".", detail::process_id(), ".part"});
  }
  file_ = draft_.empty() ? std::fopen(path_.c_str(), "wb")
                         : detail::native::create_stream(draft_.c_str());
  if (file_ == nullptr) {
    fail();
  }
}

output_file::~output_file() {
  if (file_ != nullptr && file_ != stdout) {
    std::fclose(file_);
  }
  if (!draft_.empty()) {
    std::remove(draft_.c_str());
  }
}

void output_file::write(std::string_view bytes) {
  if (!bytes.empty() && std::fwrite(bytes.data(), 1, bytes.size(), file_) != bytes.size()) {
    fail();
  }
}

void output_file::commit() {
  if (!draft_.empty() && !detail::native::flush_to_disk(file_)) {
    fail();
  }
  std::FILE* const file = std::exchange(file_, nullptr);
  if ((file == stdout ? std::fflush(file) : std::fclose(file)) != 0) {
    fail();
  }
  if (!draft_.empty()) {
    if (const std::error_code error = detail::put_in_place(draft_, target_)) {
      throw refusal({.file = path_, .reason = "cannot be written: " + error.message() + "."});
    }
  }
  draft_.clear();
}

void output_file::fail() const {
  throw refusal({.file = path_, .reason = detail::system_reason("cannot be written: ")});
}

} // namespace tensorvigil::tool
