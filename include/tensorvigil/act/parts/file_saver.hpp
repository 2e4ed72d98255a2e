#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

#include <tensorvigil/core/feature_group.hpp>
#include <tensorvigil/core/incident.hpp>
#include <tensorvigil/core/text.hpp>
#include <tensorvigil/io/new_file.hpp>

namespace tensorvigil::detail {

/// `step-12_activation_fc1`, with a request's id in front.
inline std::string file_stem(const finding& found) {
  const std::string request =
      found.scope ? text({"request-", file_name_part(*found.scope), "_"}) : "";
  return text(
      {request, "step-", found.step, "_", name_of(found.role), "_", file_name_part(found.site)});
}

/// What the actions that write files have in common: `output_dir`, the disk budget, and the counts.
class file_saver {
public:
  template <std::same_as<debug_config> Config>
  void configure(const Config& config) {
    root_ = config.output_dir.value_or("");
  }

  [[nodiscard]] std::uint64_t saved() const noexcept {
    return saved_;
  }
  /// Files that could not be written. Only the first of a row of failures is logged.
  [[nodiscard]] std::uint64_t failed() const noexcept {
    return failed_;
  }
  /// Files that would have passed `limits::max_saved_bytes`.
  [[nodiscard]] std::uint64_t over_budget() const noexcept {
    return over_budget_;
  }
  /// Empty until a file has been saved.
  [[nodiscard]] const std::string& last_path() const noexcept {
    return last_path_;
  }

protected:
  struct new_file {
    std::string content; ///< as the log calls it
    std::string directory;
    std::string stem;
    std::string_view extension;
    std::uint64_t bytes;
  };

  /// Gives the reason why the file was not written; empty if it was.
  template <class Writer>
  std::string write(const new_file& file, incident& now, const Writer& fill) {
    if (!now.claim_disk(file.bytes)) {
      count_refusal();
      return "it would pass tv::limits::max_saved_bytes";
    }
    const written_file done =
        write_new_file(resolve(file.directory), file.stem, file.extension, fill);
    count_write(file.content, done, now);
    if (!done.error) {
      return {};
    }
    now.refund_disk(file.bytes);
    return done.error.message();
  }

  /// An absolute path replaces `output_dir`.
  [[nodiscard]] std::string resolve(std::string_view directory) const {
    return join_path(root_, directory);
  }

  void count_refusal() noexcept {
    ++over_budget_;
  }

  /// Logs it too.
  void count_write(std::string_view content, const written_file& done, const incident& now) {
    if (!done.error) {
      ++saved_;
      failing_ = false;
      last_path_ = done.path;
      now.log(severity::info, text({"Saved ", content, " to ", quoted{done.path}, "."}));
      return;
    }
    ++failed_;
    if (!failing_) {
      failing_ = true;
      now.log(severity::medium, text({"Could not save ", content, " to ", quoted{done.path}, ": ",
                                      done.error.message(), "."}));
    }
  }

private:
  std::string root_;
  std::string last_path_;
  std::uint64_t saved_ = 0;
  std::uint64_t failed_ = 0;
  std::uint64_t over_budget_ = 0;
  bool failing_ = false;
};

} // namespace tensorvigil::detail
