#pragma once

#include <cstddef>
#include <cstdio>
#include <string>
#include <string_view>

#include <tensorvigil/act/parts/excuses.hpp>
#include <tensorvigil/act/parts/file_saver.hpp>
#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/core/text.hpp>
#include <tensorvigil/io/npy_writer.hpp>

namespace tensorvigil::act {

/// Saves the tensor at fault as `step-12_activation_fc1.npy`, with a request's id in front.
struct save_tensor {
  static constexpr auto kind = policy_kind::action;

  std::string_view directory = "incidents"; ///< made when the first tensor is saved

  class state;
};

class save_tensor::state : public detail::file_saver {
public:
  explicit state(const save_tensor& settings) : directory_(settings.directory) {}

  TENSORVIGIL_COLD void on_finding(const finding& found, incident& now) {
    if (const tensor_data* const tensor = detail::tensor_or_excuse(found, now, "saved")) {
      save(*tensor, {}, found, now);
    }
  }

  /// `path` is a file if it ends in `.npy`, and otherwise a directory; if empty, the usual one.
  /// Gives the reason why nothing was saved; empty if it was.
  std::string save(const tensor_data& tensor, std::string_view path, const finding& found,
                   incident& now) {
    if (privacy_.applies(now, "no tensor is saved")) {
      return "statistics_only is set";
    }
    new_file file{detail::text({detail::quoted{found.site}}),
                  path.empty() ? directory_ : std::string(path), detail::file_stem(found), ".npy",
                  detail::npy_bytes(tensor)};
    if (path.ends_with(".npy")) {
      const std::size_t name = detail::file_name_start(path);
      file.directory = path.substr(0, name);
      file.stem = path.substr(name, path.size() - name - 4);
    }
    return write(file, now, [&](std::FILE* out) { return write_npy(out, tensor); });
  }

private:
  std::string directory_;
  detail::privacy_notice privacy_;
};

} // namespace tensorvigil::act
