#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <optional>
#include <string>
#include <string_view>

#include <tensorvigil/core/explainer.hpp>
#include <tensorvigil/core/finding.hpp>
#include <tensorvigil/core/limits.hpp>
#include <tensorvigil/core/log_sink.hpp>
#include <tensorvigil/core/snapshot.hpp>
#include <tensorvigil/core/tensor_data.hpp>

namespace tensorvigil {

namespace detail {

/// What all the actions of a pipeline share.
struct action_context {
  log_sink sink;
  limits bounds;
  std::uint64_t saved_bytes = 0;
  bool over_budget = false;
};

} // namespace detail

/// What the host had said of the run, when a finding was raised.
struct run_details {
  std::optional<double> learning_rate = {};
  std::optional<double> loss_scale = {};
  std::list<run_fact> facts = {}; ///< from `run_info`; `on_probe` is given none
};

/// What an action can reach and do. All the actions of one finding share it.
class incident {
public:
  incident(const finding& found, const run_details& run, detail::action_context& context,
           std::atomic<bool>& stop, const tensor_data* tensor, const explainer* op) noexcept
      : found_(found), run_(run), tensor_(tensor), op_(op), context_(context), stop_(stop) {}

  /// The same moment, for another finding, which must outlive the result.
  [[nodiscard]] incident about(const finding& other) const noexcept {
    return {other, run_, context_, stop_, tensor_, op_};
  }

  /// The tensor at fault, or null: a scalar has none, and one judged at a step's end is gone. If
  /// `limits().statistics_only`, an action may measure it, but must not show or store its values.
  [[nodiscard]] const tensor_data* tensor() const noexcept {
    return tensor_;
  }

  /// Calls `sink` with the op that made `tensor()`, if the engine has said which that is.
  void show_call(op_sink sink) const {
    if (op_ != nullptr) {
      op_->show_call(sink);
    }
  }

  [[nodiscard]] const run_details& run() const noexcept {
    return run_;
  }

  /// Says where the evidence was saved. That reaches `finding::bundle` before the next action runs.
  void set_bundle(std::string_view folder) {
    bundle_ = folder;
  }

  [[nodiscard]] const std::string& bundle() const noexcept {
    return bundle_;
  }

  [[nodiscard]] const tensorvigil::limits& limits() const noexcept {
    return context_.bounds;
  }

  /// Logs the finding, unless an earlier action has. A note is added in any case.
  void announce(std::string_view note = {}) {
    std::string message = announced_ ? std::string() : describe(found_);
    announced_ = true;
    if (!note.empty()) {
      detail::append(message, {message.empty() ? "" : "\n  ", note});
    }
    if (!message.empty()) {
      log(found_.severity, message);
    }
  }

  void log(severity level, std::string_view message) const {
    context_.sink.write(level, message);
  }

  /// Takes bytes from `limits().max_saved_bytes`, before a file is written. The first refusal is
  /// logged.
  [[nodiscard]] bool claim_disk(std::uint64_t bytes) {
    if (bytes <= context_.bounds.max_saved_bytes - context_.saved_bytes) {
      context_.saved_bytes += bytes;
      return true;
    }
    if (!context_.over_budget) {
      context_.over_budget = true;
      log(severity::medium,
          detail::text({detail::quoted{found_.site}, " was not written: its ", bytes,
                        " bytes would pass the budget of ", context_.bounds.max_saved_bytes,
                        " (tv::limits::max_saved_bytes). This is not logged again."}));
    }
    return false;
  }

  /// Gives back what was claimed for a file that could not be written.
  void refund_disk(std::uint64_t bytes) noexcept {
    context_.saved_bytes -= bytes;
  }

  /// Sets `stop` in the verdicts of the run or request at fault, from this call's on.
  void stop() noexcept {
    stop_.store(true, std::memory_order_relaxed);
  }

private:
  const finding& found_;
  const run_details& run_;
  const tensor_data* tensor_;
  const explainer* op_;
  detail::action_context& context_;
  std::atomic<bool>& stop_;
  std::string bundle_;
  bool announced_ = false;
};

} // namespace tensorvigil
