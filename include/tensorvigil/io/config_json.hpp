#pragma once

#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/config/debug_config.hpp>
#include <tensorvigil/core/log_sink.hpp>
#include <tensorvigil/core/text.hpp>
#include <tensorvigil/io/config_reader.hpp>
#include <tensorvigil/io/config_syntax.hpp>
#include <tensorvigil/io/config_writer.hpp>
#include <tensorvigil/io/failure.hpp>
#include <tensorvigil/io/whole_file.hpp>

// A debug_config as JSON. Link tensorvigil::json.
namespace tensorvigil {

struct loaded_config {
  /// After an error, the defaults with `statistics_only`: the file may have asked for it.
  debug_config config = {};
  std::optional<failure> error = {};
  std::vector<std::string> notes = {}; ///< one for each setting that was ignored
};

struct formatted_config {
  std::string text = {}; ///< empty after an error
  std::optional<failure> error = {};
};

namespace detail {

inline loaded_config failed_load(std::string_view file, failure error) {
  error.file = file;
  return {.config = {.statistics_only = true}, .error = std::move(error)};
}

inline failure as_error(const config_fault& fault) {
  return {.place = fault.key, .reason = (fault.key.empty() ? "the top level " : "") + fault.reason};
}

/// Removes the settings of torsh's DebugConfig that have no meaning here, with a note for each.
inline std::vector<std::string> drop_foreign_settings(config_tree& root) {
  constexpr std::pair<const char*, const char*> foreign[] = {
      {"enable_activation_analysis", "The pipeline's features decide what is analysed."},
      {"enable_nan_detection", "Use enable_tensor_inspection."},
      {"enable_gradient_explosion_detection", "Use enable_gradient_debugging."},
      {"enable_layer_debugging", "Every layer that is probed is checked."},
      {"max_tensor_inspection_size", "A tensor of any size is checked in full."},
      {"debug_dir", "Use output_dir."},
      {"enable_interactive", "Add a hook with the action BreakInteractive."},
      {"tensor_display_precision", "It cannot be set in a file."}};
  std::vector<std::string> notes;
  for (const auto& [key, advice] : foreign) {
    if (root.is_object() && root.erase(key) != 0) {
      notes.push_back(text({key, " is a setting of torsh, and is ignored. ", advice}));
    }
  }
  return notes;
}

} // namespace detail

/// Reads a configuration from the bytes of a file. `name` stands for the file in an error.
[[nodiscard]] inline loaded_config parse_config(std::string_view bytes,
                                                std::string_view name = {}) {
  detail::config_tree root;
  if (const std::optional<failure> error = detail::parse_config_tree(bytes, root)) {
    return detail::failed_load(name, *error);
  }
  loaded_config loaded;
  loaded.notes = detail::drop_foreign_settings(root);
  detail::config_reader reader;
  reader.read(root, loaded.config);
  const std::optional<detail::config_fault> fault =
      reader.trail.fault() ? reader.trail.fault() : detail::validator::first_fault(loaded.config);
  if (fault) {
    return detail::failed_load(name, detail::as_error(*fault));
  }
  return loaded;
}

[[nodiscard]] inline loaded_config load_config(std::string_view path) {
  std::string bytes;
  if (const auto error =
          detail::read_file(std::string(path), bytes, detail::max_config_bytes + 1)) {
    return detail::failed_load(path, *error);
  }
  return parse_config(bytes, path);
}

/// JSON that loads as an equal configuration. What would not load is refused.
[[nodiscard]] inline formatted_config format_config(const debug_config& config) {
  if (const auto fault = detail::validator::first_fault(config)) {
    return {.error = detail::as_error(*fault)};
  }
  detail::config_writer writer;
  const detail::config_tree root = writer.write(config);
  if (writer.trail.fault()) {
    return {.error = detail::as_error(*writer.trail.fault())};
  }
  std::string text = root.dump(2) + '\n';
  if (text.size() > detail::max_config_bytes) {
    return {.error = detail::config_too_large()};
  }
  return {.text = std::move(text)};
}

/// Writes the file whole or not at all, and makes its folder. Gives the error, if there is one.
[[nodiscard]] inline std::optional<failure> save_config(const std::string& path,
                                                        const debug_config& config) {
  formatted_config formatted = format_config(config);
  if (formatted.error) {
    formatted.error->file = path;
    return formatted.error;
  }
  return detail::replace_file(path, formatted.text);
}

/// A pipeline's setting: the file that holds its configuration. It is read once, by the pipeline's
/// constructor, and not at all if the pipeline is off.
struct config_file {
  std::string_view path = {}; ///< if empty, the file that TENSORVIGIL_CONFIG names, if any

  /// Logs the notes, or the error.
  [[nodiscard]] debug_config load(const log_sink& sink) const {
    const char* const variable = std::getenv("TENSORVIGIL_CONFIG");
    const std::string_view file = path.empty() && variable != nullptr ? variable : path;
    if (file.empty()) {
      return {};
    }
    loaded_config loaded = load_config(file);
    if (loaded.error) {
      sink.write(severity::high,
                 detail::text({"The configuration", path.empty() ? " in TENSORVIGIL_CONFIG" : "",
                               " is not used: ", loaded.error->message(),
                               " The defaults apply, with statistics_only."}));
    }
    for (const std::string& note : loaded.notes) {
      sink.write(severity::low, detail::text({detail::quoted{file}, ": ", note}));
    }
    return std::move(loaded.config);
  }
};

} // namespace tensorvigil
