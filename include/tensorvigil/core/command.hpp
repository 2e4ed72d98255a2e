#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include <tensorvigil/core/need.hpp>

// The calls that carry no tensor, as plain data.
namespace tensorvigil {

enum class phase : std::uint8_t { training, evaluation, inference };

constexpr std::string_view name_of(phase which) noexcept {
  constexpr const char* names[] = {"training", "evaluation", "inference"};
  return names[static_cast<int>(which)];
}

enum class scalar_kind : std::uint8_t {
  loss,
  validation_loss,
  learning_rate,
  loss_scale,
  custom,
  batch_size,
  memory_usage,
  step_time,
  tokens,
  gauge ///< a policy's own reading
};

constexpr std::string_view name_of(scalar_kind which) noexcept {
  constexpr const char* names[] = {
      "loss",       "validation_loss", "learning_rate", "loss_scale", "custom",
      "batch_size", "memory_usage",    "step_time",     "tokens",     "gauge"};
  return names[static_cast<int>(which)];
}

struct op_details; // in core/op_details.hpp

/// An op that has run. It is named as the tensor that it makes, so its inputs name other ops.
struct op_info {
  std::string_view name = {};
  std::string_view type = {}; ///< such as "matmul"
  std::span<const std::string_view> inputs = {};
  std::optional<std::uint64_t> nanoseconds = {};
  std::optional<std::uint64_t> ended = {}; ///< in nanoseconds of the steady clock; now, if empty
  const op_details* details = nullptr;
  std::string_view device = {}; ///< whose clock timed it; empty for the host's
};

/// The time that it took to get from one tensor to another.
struct edge_info {
  std::string_view from = {};
  std::string_view to = {};
  std::uint64_t nanoseconds = 0;
  std::optional<std::uint64_t> ended = {};
};

/// What is worth an engine's while to tell a pipeline or a request.
struct interest {
  bool tensors = false;       ///< false if it is off, or a request that `watch_one_in` passes over
  bool ops = false;           ///< some feature looks at ops and edges
  bool op_details = false;    ///< and at their tensors' layouts
  bool activities = false;    ///< some feature looks at waits, copies or collectives
  bool allocations = false;   ///< some feature follows memory
  need needs = need::nothing; ///< all that any feature may ask of a tensor
};

class step_hook;
class step_agreement;
struct activity_info;
struct collective_info;
struct allocation_info;
struct capacity_info;
struct analysis; // in core/analysis.hpp, which only those who make or read one need

struct step_outcome {
  bool skipped = false; ///< the optimiser made no update, as when a loss scaler saw an overflow
};

namespace detail {

struct command {
  enum class verb : std::uint8_t {
    status,
    end_step,
    set_step,
    set_phase,
    clipped,
    run_info,
    resume,
    op,
    edge,
    activity,
    collective,
    allocation,
    capacity,
    record,
    log,
    add_hook,
    remove_hook,
    set_agreement
  };

  verb what = verb::status;
  bool flag = false;
  std::uint64_t step = 0;
  tensorvigil::phase phase = tensorvigil::phase::training;
  std::string_view key = {};
  std::string_view text = {};
  const double* number = nullptr; ///< an optional's constructor would differ with the -m flags
  std::optional<std::uint64_t> whole = {}; ///< a magnitude; `flag` makes it negative
  const op_info* op = nullptr;
  const edge_info* edge = nullptr;
  const activity_info* activity = nullptr;
  const collective_info* collective = nullptr;
  const allocation_info* allocation = nullptr;
  const capacity_info* capacity = nullptr;
  const analysis* result = nullptr;
  step_hook* hook = nullptr;
  step_agreement* agreement = nullptr;
};

} // namespace detail

} // namespace tensorvigil
