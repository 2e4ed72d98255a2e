#pragma once

// Opt-in: link tensorvigil::json and tensorvigil::stacktrace.

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/act/capture_stack_trace.hpp>
#include <tensorvigil/act/parts/bundle_folder.hpp>
#include <tensorvigil/act/parts/excuses.hpp>
#include <tensorvigil/act/parts/file_saver.hpp>
#include <tensorvigil/collect/flight_recorder.hpp>
#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/io/config_json.hpp>
#include <tensorvigil/io/incident_json.hpp>

namespace tensorvigil::act {

/// Writes a folder for each serious finding: the op's inputs and output, the history, the stack and
/// the settings, and a script that recomputes the op in NumPy.
struct save_incident {
  static constexpr auto kind = policy_kind::action;
  using depends_on = collect::flight_recorder;

  std::string_view directory = "incidents"; ///< made when the first is saved
  severity at_least = severity::high;

  class state;
};

class save_incident::state : public detail::file_saver {
public:
  explicit state(const save_incident& settings)
      : directory_(settings.directory), at_least_(settings.at_least) {}

  void configure(const debug_config& config) {
    file_saver::configure(config);
    const formatted_config formatted = format_config(config);
    config_ = formatted.text;
    if (formatted.error) {
      detail::json_builder(config_).value("not recorded: " + formatted.error->message());
    }
  }

  TENSORVIGIL_COLD void on_finding(const finding& found, incident& now) {
    if (found.severity < at_least_) {
      return;
    }
    now.announce();
    bool shown = false;
    now.show_call([&](const op_call& call) {
      shown = true;
      save(found, &call, now);
    });
    if (!shown) {
      save(found, nullptr, now);
    }
  }

private:
  static constexpr std::size_t max_frames = 64;

  void save(const finding& found, const op_call* op, incident& now) {
    const detail::incident_record record{found,
                                         now.run(),
                                         now.limits(),
                                         op,
                                         arrays_of(found, op, now),
                                         detail::callers(max_frames).frames,
                                         config_};
    const auto outcome =
        detail::write_bundle(resolve(directory_), detail::file_stem(found), record, now);
    if (!outcome) {
      count_refusal();
      return;
    }
    count_write("the incident", outcome->folder, now);
    if (outcome->folder.error) {
      return;
    }
    now.set_bundle(outcome->folder.path);
    for (const detail::bundled_array& each : outcome->arrays) {
      if (!each.absent.empty() && each.absent != withheld) {
        now.log(severity::info, detail::text({"The bundle lacks ", each.kind ? "input " : "",
                                              detail::quoted{each.name}, ": ", each.absent, "."}));
      }
    }
  }

  std::vector<detail::bundled_array> arrays_of(const finding& found, const op_call* op,
                                               const incident& now) {
    std::vector<detail::bundled_array> all = {{found.site, now.tensor(), {}, "output.npy"}};
    if (now.tensor() == nullptr) {
      all[0].absent = found.role == role::scalar ? "not a tensor" : "its probe had returned";
    }
    for (std::size_t i = 0; op != nullptr && i < op->inputs.size(); ++i) {
      const op_input& input = op->inputs[i];
      auto& array = all.emplace_back(detail::bundled_array{
          input.name, input.values ? &*input.values : nullptr, input.kind,
          detail::text({"input-", i, "_", detail::file_name_part(input.name), ".npy"})});
      if (input.overwritten) {
        array.absent = "destroyed by the in-place op";
      } else if (!input.values || !detail::outline_of(*input.values).valid()) {
        array.absent = "its values were out of reach";
      }
    }
    for (detail::bundled_array& each : all) {
      if (each.absent.empty() && privacy_.applies(now, "a bundle holds no tensor")) {
        each.absent = withheld;
      }
    }
    return all;
  }

  static constexpr std::string_view withheld = "statistics_only is set";

  std::string directory_;
  severity at_least_;
  std::string config_;
  detail::privacy_notice privacy_;
};

} // namespace tensorvigil::act
