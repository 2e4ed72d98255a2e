#pragma once

#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

namespace tensorvigil::tool {

/// A file that takes its name only when it is whole, so that a failure spoils no earlier one. Its
/// folders are made. "-" is standard output. Every failure throws a refusal.
class output_file {
public:
  /// Refuses to replace a trace, or any of `inputs`.
  output_file(std::string path, const std::vector<std::string>& inputs);
  output_file(const output_file&) = delete;
  output_file& operator=(const output_file&) = delete;
  ~output_file();

  /// Buffered.
  void write(std::string_view bytes);
  void commit();

private:
  [[noreturn]] void fail() const;

  std::string path_;
  std::string target_; // where that leads
  std::string draft_;  // empty if the target is written in place, as a device is
  std::FILE* file_ = nullptr;
};

} // namespace tensorvigil::tool
