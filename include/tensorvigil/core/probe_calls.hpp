#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <type_traits>

#include <tensorvigil/core/activity_timer.hpp>
#include <tensorvigil/core/allocation.hpp>
#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/backend.hpp>
#include <tensorvigil/core/command.hpp>
#include <tensorvigil/core/hints.hpp>
#include <tensorvigil/core/site.hpp>
#include <tensorvigil/core/timer.hpp>
#include <tensorvigil/core/verdict.hpp>
#include <tensorvigil/core/view.hpp>

namespace tensorvigil::detail {

/// Reaches the private `stream()` of a pipeline, a scope or a handle.
struct access {
  template <class Front>
  TENSORVIGIL_INLINE static decltype(auto) stream(Front& front) noexcept {
    return front.stream();
  }
};

/// The calls that a pipeline, a scope and a `tv::probe` share. They come down to three calls on
/// the front's stream; if `Enabled` is false, to nothing. They are const, so that a const forward
/// pass can make them. `Timed` says whether anything looks at ops and edges, and `Waits`
/// whether anything looks at activities or collectives.
template <class Front, class Backend, bool Enabled, bool Timed, bool Waits>
class probe_calls {
  using verb = command::verb;
  using stopwatch = std::conditional_t<Waits, activity_timer<Front>, timer<Front, false>>;

public:
  /// A layer's input or output, in the forward pass.
  template <class Tensor>
  TENSORVIGIL_INLINE verdict activation(std::string_view name, const Tensor& tensor,
                                        const hints& hint = {}) const {
    return send_tensor<role::activation>(name, tensor, hint);
  }

  /// The gradient of what `name` names. Under a loss scaler it is taken to be still scaled.
  template <class Tensor>
  TENSORVIGIL_INLINE verdict gradient(std::string_view name, const Tensor& tensor,
                                      const hints& hint = {}) const {
    return send_tensor<role::gradient>(name, tensor, hint);
  }

  /// A weight: once a step, after the update.
  template <class Tensor>
  TENSORVIGIL_INLINE verdict parameter(std::string_view name, const Tensor& tensor,
                                       const hints& hint = {}) const {
    return send_tensor<role::parameter>(name, tensor, hint);
  }

  /// The training loss, without the loss scale.
  TENSORVIGIL_INLINE verdict loss(double value) const {
    return send_scalar(scalar_kind::loss, "loss", value);
  }

  TENSORVIGIL_INLINE verdict validation_loss(double value) const {
    return send_scalar(scalar_kind::validation_loss, "validation_loss", value);
  }

  TENSORVIGIL_INLINE verdict learning_rate(double value) const {
    return send_scalar(scalar_kind::learning_rate, "learning_rate", value);
  }

  /// The factor in the gradients that follow. It holds until it is given again.
  TENSORVIGIL_INLINE verdict loss_scale(double value) const {
    return send_scalar(scalar_kind::loss_scale, "loss_scale", value);
  }

  TENSORVIGIL_INLINE verdict scalar(std::string_view name, double value,
                                    expect expected = expect::nothing) const {
    return send_scalar(scalar_kind::custom, name, value, expected);
  }

  /// The samples in this step's loss. Without it, the first activation's first axis is taken.
  TENSORVIGIL_INLINE verdict batch_size(std::size_t samples) const {
    return send_scalar(scalar_kind::batch_size, "batch_size", static_cast<double>(samples));
  }

  /// The bytes that the process or its allocator holds, at the same point of each step.
  TENSORVIGIL_INLINE verdict memory_usage(std::uint64_t bytes) const {
    return send_scalar(scalar_kind::memory_usage, "memory_usage", static_cast<double>(bytes));
  }

  /// How long this step took.
  TENSORVIGIL_INLINE verdict step_time(double seconds) const {
    return send_scalar(scalar_kind::step_time, "step_time", seconds);
  }

  /// The tokens that this step took in or gave out. Calls within a step add up.
  TENSORVIGIL_INLINE verdict tokens(std::uint64_t count) const {
    return send_scalar(scalar_kind::tokens, "tokens", static_cast<double>(count));
  }

  /// Times an op until the result is destroyed. `name` is that of the tensor that the op makes.
  TENSORVIGIL_INLINE timer<Front, Timed>
  time_op(std::string_view name, std::string_view type,
          std::initializer_list<std::string_view> inputs = {}) const {
    return timer<Front, Timed>(front_if(interest().ops), verb::op, name, type, inputs);
  }

  /// Times the way from one tensor to another, such as a copy, until the result is destroyed.
  TENSORVIGIL_INLINE timer<Front, Timed> time_edge(std::string_view from,
                                                   std::string_view to) const {
    return timer<Front, Timed>(front_if(interest().ops), verb::edge, from, to,
                               std::initializer_list<std::string_view>{});
  }

  /// An op that the engine has timed itself, or not at all.
  TENSORVIGIL_INLINE verdict op(const op_info& done) const {
    return Timed ? send({.what = verb::op, .op = &done}) : status();
  }

  TENSORVIGIL_INLINE verdict edge(const edge_info& done) const {
    return Timed ? send({.what = verb::edge, .edge = &done}) : status();
  }

  /// Times a wait or a copy until the result is destroyed.
  TENSORVIGIL_INLINE stopwatch time_activity(activity_kind kind, std::string_view name,
                                             std::optional<std::uint64_t> bytes = {},
                                             std::string_view device = {}) const {
    return stopwatch(front_if(interest().activities), kind, name, bytes, device);
  }

  TENSORVIGIL_INLINE verdict activity(const activity_info& done) const {
    return Waits ? send({.what = verb::activity, .activity = &done}) : status();
  }

  /// Says that this rank enters a collective. A trace is written out, as it may never come back.
  TENSORVIGIL_INLINE verdict collective(const collective_info& next) const {
    return Waits ? send({.what = verb::collective, .collective = &next}) : status();
  }

  /// The same, and times the wait for the others until the result is destroyed.
  TENSORVIGIL_INLINE stopwatch time_collective(const collective_info& next) const {
    collective(next);
    return time_activity(activity_kind::collective, next.name);
  }

  /// This and `freed` run no action and log nothing, so an allocator may call them at any time.
  /// From within a handler they are ignored.
  TENSORVIGIL_INLINE void allocated(const void* address, std::uint64_t bytes,
                                    const memory_tag& tag = {}) const {
    send_allocation({reinterpret_cast<std::uintptr_t>(address), bytes, tag});
  }

  /// Call it before the block is given back, or another thread may get its address first.
  TENSORVIGIL_INLINE void freed(const void* address, std::string_view device = {}) const {
    send_allocation({reinterpret_cast<std::uintptr_t>(address), {}, {.device = device}});
  }

  /// How full a device or a pool is, at the same point of each step.
  TENSORVIGIL_INLINE verdict capacity(const capacity_info& now) const {
    return send({.what = verb::capacity, .capacity = &now});
  }

  /// The result of a check or an analysis: a `tv::analysis`, or anything with `to_analysis()`.
  template <class Result>
  TENSORVIGIL_INLINE verdict record([[maybe_unused]] const Result& result) const {
    constexpr bool converts = requires {
      { result.to_analysis() } -> std::same_as<analysis>;
    };
    static_assert(converts || std::same_as<Result, analysis>,
                  "tensorvigil: this is not a result that can be recorded. Pass a tv::analysis, or "
                  "give the type a member 'tv::analysis to_analysis() const'.");
    if constexpr (Enabled && std::same_as<Result, analysis>) {
      return send({.what = verb::record, .result = &result});
    } else if constexpr (Enabled && converts) {
      return static_cast<const Front&>(*this).enabled() ? record(result.to_analysis()) : verdict{};
    } else {
      return {};
    }
  }

  /// Says whether this step's gradients were clipped.
  template <std::same_as<bool> Bool = bool>
  TENSORVIGIL_INLINE verdict clipped(Bool were_clipped = true) const {
    return send({.what = verb::clipped, .flag = were_clipped});
  }

  TENSORVIGIL_INLINE verdict phase(tensorvigil::phase next) const {
    return send({.what = verb::set_phase, .phase = next});
  }

  /// A fact about the run, such as the model's name. A later value replaces an earlier one.
  TENSORVIGIL_INLINE verdict run_info(std::string_view key, std::string_view value) const {
    return send({.what = verb::run_info, .key = key, .text = value});
  }

  TENSORVIGIL_INLINE verdict run_info(std::string_view key, double value) const {
    return send({.what = verb::run_info, .key = key, .number = &value});
  }

  template <std::integral Integer>
  TENSORVIGIL_INLINE verdict run_info(std::string_view key, Integer value) const {
    if constexpr (std::same_as<Integer, bool>) {
      return run_info(key, value ? "true" : "false");
    } else {
      const auto bits = static_cast<std::uint64_t>(value);
      const bool negative = std::signed_integral<Integer> && bits >> 63U != 0;
      return send({.what = verb::run_info,
                   .flag = negative,
                   .key = key,
                   .whole = negative ? 0 - bits : bits});
    }
  }

  /// Renumbers the current step, as after loading a checkpoint. Steps count from 0.
  TENSORVIGIL_INLINE verdict set_step(std::uint64_t step) const {
    return send({.what = verb::set_step, .step = step});
  }

  /// Ends one optimiser update, or one token or batch of inference.
  TENSORVIGIL_INLINE verdict end_step(step_outcome outcome = {}) const {
    return send({.what = verb::end_step, .flag = outcome.skipped});
  }

  /// Clears a stop.
  TENSORVIGIL_INLINE verdict resume() const {
    return send({.what = verb::resume});
  }

  /// The verdict as it stands.
  [[nodiscard]] TENSORVIGIL_INLINE verdict status() const {
    return send({.what = verb::status});
  }

  /// For backends: what to report, and a call at the end of each step until it is removed.
  [[nodiscard]] TENSORVIGIL_INLINE tensorvigil::interest interest() const noexcept {
    if constexpr (Enabled) {
      return target().interest();
    } else {
      return {};
    }
  }

  TENSORVIGIL_INLINE void add_hook(step_hook& hook) const {
    send({.what = verb::add_hook, .hook = &hook});
  }

  TENSORVIGIL_INLINE void remove_hook(step_hook& hook) const {
    send({.what = verb::remove_hook, .hook = &hook});
  }

  /// It replaces any other, and has a say only in a pipeline that looks at collectives.
  TENSORVIGIL_INLINE void add_agreement(step_agreement& agreement) const {
    send({.what = verb::set_agreement, .flag = true, .agreement = &agreement});
  }

  TENSORVIGIL_INLINE void remove_agreement(step_agreement& agreement) const {
    send({.what = verb::set_agreement, .agreement = &agreement});
  }

private:
  TENSORVIGIL_INLINE const Front* front_if(bool wanted) const noexcept {
    return wanted ? &static_cast<const Front&>(*this) : nullptr;
  }

  TENSORVIGIL_INLINE void send_allocation(const allocation_info& change) const {
    if (interest().allocations) {
      send({.what = verb::allocation, .allocation = &change});
    }
  }

  TENSORVIGIL_INLINE decltype(auto) target() const noexcept {
    return access::stream(static_cast<const Front&>(*this));
  }

  template <role Role, class Tensor>
  TENSORVIGIL_INLINE verdict send_tensor([[maybe_unused]] std::string_view name,
                                         [[maybe_unused]] const Tensor& tensor,
                                         [[maybe_unused]] const hints& hint) const {
    static_assert(readable<Tensor> || readable_by<Tensor, Backend>,
                  "tensorvigil: the backend cannot read this tensor. Pass "
                  "tv::view(pointer, {extents...}), or name the tensor's backend in the pipeline.");
    if constexpr (Enabled && std::same_as<Tensor, view>) {
      return target().template tensor<Role>(name, tensor, hint);
    } else if constexpr (Enabled && block_source<Tensor>) {
      return send_source<Role>(name, tensor, hint);
    } else if constexpr (Enabled && readable_by<Tensor, Backend>) {
      return send_tensor<Role>(name, Backend::read(tensor), hint);
    } else {
      return {};
    }
  }

  /// A source may know at run time that it cannot be read, or that it has a view after all.
  template <role Role, class Source>
  TENSORVIGIL_INLINE verdict send_source(std::string_view name, const Source& source,
                                         const hints& hint) const {
    if constexpr (requires { source.refusal(); }) {
      if (const unreadable skipped{source.refusal()}; skipped.reason != view_error::none) {
        return target().template tensor<Role>(name, tensor_data(skipped), hint);
      }
    }
    if constexpr (requires { source.whole(); }) {
      if (const auto whole = source.whole()) {
        return target().template tensor<Role>(name, *whole, hint);
      }
    }
    return target().template tensor<Role>(name, tensor_data(source), hint);
  }

  TENSORVIGIL_INLINE verdict send_scalar([[maybe_unused]] scalar_kind kind,
                                         [[maybe_unused]] std::string_view name,
                                         [[maybe_unused]] double value,
                                         [[maybe_unused]] expect expected = expect::nothing) const {
    if constexpr (Enabled) {
      return target().scalar(kind, name, value, expected);
    } else {
      return {};
    }
  }

  TENSORVIGIL_INLINE verdict send([[maybe_unused]] const command& order) const {
    if constexpr (Enabled) {
      return target().control(order);
    } else {
      return {};
    }
  }
};

} // namespace tensorvigil::detail
