#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/core/pattern.hpp>
#include <tensorvigil/core/text.hpp>
#include <tensorvigil/io/dump_writer.hpp>

namespace tensorvigil::collect {

/// Saves whole tensors as .npy files, with an index in the order of execution, for `diff` or NumPy.
/// If the folder holds a dump already, this one goes to a new folder beside it.
struct dump {
  static constexpr auto kind = policy_kind::action; // as only an action may read a tensor's values
  static constexpr need intermediate_needs = need::nothing;

  std::string_view directory = "dump"; ///< made when the first tensor is saved
  std::string_view sites = "*";        ///< a pattern of their names
  std::uint64_t first_step = 0;
  std::uint64_t steps = std::numeric_limits<std::uint64_t>::max(); ///< how many, from the first

  class state;
};

class dump::state {
public:
  explicit state(const dump& settings)
      : directory_(settings.directory.empty() ? "." : settings.directory), sites_(settings.sites),
        first_step_(settings.first_step), steps_(settings.steps) {}

  template <std::same_as<debug_config> Config>
  void configure(const Config& config) {
    directory_ = detail::join_path(config.output_dir.value_or(""), directory_);
  }

  /// The folder that is being written; empty until a tensor was wanted, or if none could be made.
  [[nodiscard]] std::string_view path() const noexcept {
    return writer_.folder();
  }
  [[nodiscard]] std::uint64_t saved() const noexcept {
    return writer_.saved();
  }
  /// Tensors that were wanted and not saved.
  [[nodiscard]] std::uint64_t lost() const noexcept {
    return lost_;
  }

  [[nodiscard]] bool wants(const tensor_event& event) const noexcept {
    return event.run.step >= first_step_ && event.run.step - first_step_ < steps_ &&
           matches(sites_, event.site.name);
  }

  /// The dump ends at the first tensor that is lost: a gap could hide the first divergence.
  TENSORVIGIL_COLD void on_probe(const tensor_event& event, const finding& /*probe*/,
                                 incident& now) {
    if (lost_ != 0) {
      ++lost_;
    } else if (const std::string reason = save(event, now); !reason.empty()) {
      lost_ = 1;
      now.log(severity::medium,
              detail::text({"The dump ends before ", detail::quoted{event.site.name}, " in step ",
                            event.run.step, ": ", reason}));
    }
  }

private:
  /// Gives the reason why the tensor was not saved; empty if it was.
  std::string save(const tensor_event& event, incident& now) {
    if (now.limits().statistics_only) {
      return "statistics_only is set.";
    }
    if (writer_.inherited()) {
      writer_ = {};
    }
    const std::uint64_t bytes = writer_.bytes_for(event);
    if (!now.claim_disk(bytes)) {
      return "it would pass tv::limits::max_saved_bytes.";
    }
    std::optional<failure> failed = path().empty() ? open(now) : std::nullopt;
    if (!failed) {
      failed = writer_.add(event, *now.tensor());
    }
    if (!failed) {
      return {};
    }
    now.refund_disk(bytes);
    return failed->message();
  }

  std::optional<failure> open(const incident& now) {
    std::optional<failure> failed = writer_.open(directory_);
    if (!failed && path() != directory_) {
      now.log(severity::medium,
              detail::text({detail::quoted{directory_}, " holds a dump, so this one goes to ",
                            detail::quoted{path()}, "."}));
    }
    return failed;
  }

  std::string directory_;
  std::string sites_;
  std::uint64_t first_step_;
  std::uint64_t steps_;
  std::uint64_t lost_ = 0;
  detail::dump_writer writer_;
};

} // namespace tensorvigil::collect
