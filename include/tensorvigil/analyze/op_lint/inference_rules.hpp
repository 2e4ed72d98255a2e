#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <tensorvigil/analyze/op_lint/result.hpp>
#include <tensorvigil/analyze/op_lint/seen_op.hpp>

namespace tensorvigil::detail::lint {

inline std::string during(phase now) {
  return text({" during ", name_of(now), "."});
}

/// Its message lacks an end, which says how it is known that nothing is being trained.
inline lint_hit dropout_hit(std::string_view op, std::optional<double> share) {
  lint_hit found =
      hit(lint_rule::dropout_in_inference, severity::high, op,
          text({"drops ", share ? percent(*share) + " of its " : "", "values at random"}),
          "Call eval() on the model, and pass is_training() to each dropout that it calls as a "
          "function.");
  if (share) {
    found.first.add_evidence("dropped_share", *share);
  }
  return found;
}

/// Finds what belongs to training, in a run or a request that does not train.
class inference_rules {
public:
  void check(const seen_op& op, phase now, hit_list& hits) {
    ran_ = true;
    if (unsettled_ && op.reads_a_weight()) {
      settle(now, hits);
    }
    // Every later op is recorded because the first was.
    if (op.records_gradient && computes(op.what) && std::exchange(recording_in_, now) != now) {
      judge(recording_hit(op), now, hits);
    }
    if (const std::optional<lint_hit> found = dropout_in(op)) {
      // LibTorch's phase is known from the first weight of a pass, which a dropout may precede.
      if (now == phase::evaluation && !op.attributes.empty() && !unsettled_) {
        unsettled_ = found;
      } else {
        judge(*found, now, hits);
      }
    }
  }

  /// Call it for a gradient, and for an op of a backward pass.
  void note_learning() noexcept {
    learned_ = true;
  }

  void end_step(phase now, hit_list& hits) {
    settle(now, hits);
    idle_steps_ = learned_ ? 0 : idle_steps_ + (ran_ ? 1U : 0U);
    for (std::size_t i = 0; idle_steps_ >= patience && i < suspects_.size(); ++i) {
      append(suspects_[i].first.message,
             {", though the last ", idle_steps_, " steps had no backward pass."});
      hits.push_back(suspects_[i]);
    }
    suspects_.clear();
    recording_in_.reset();
    ran_ = learned_ = false;
  }

private:
  /// So many steps in a row that compute no gradient are inference, whatever their phase.
  static constexpr std::uint64_t patience = 3;
  static constexpr std::size_t max_suspects = 256;

  /// One with no attributes is judged by its values: ONNX's is idle unless an input says otherwise.
  static std::optional<lint_hit> dropout_in(const seen_op& op) {
    const bool alone = op.what == op_class::dropout;
    if (!alone && op.what != op_class::attention && !matches("lstm|gru|rnn_*", op.type)) {
      return std::nullopt;
    }
    const std::optional<double> share = op.setting(alone ? "p|ratio" : "dropout|dropout_p");
    const std::optional<double> training = op.setting("train|training");
    if (training == 0 || share == 0 || (!share && (!alone || !training))) {
      return std::nullopt;
    }
    return dropout_hit(op.name, share);
  }

  static lint_hit recording_hit(const seen_op& op) {
    const tensor_layout* const made = op.outputs.front().layout;
    return hit(lint_rule::graph_in_inference, severity::medium, op.name,
               text({made != nullptr ? text({"of shape ", made->shape, " "}) : "",
                     "begins a graph that keeps activations for a backward pass"}),
               "Run the pass under torch::NoGradGuard or c10::InferenceMode.");
  }

  void judge(lint_hit found, phase now, hit_list& hits) {
    if (now != phase::training) {
      found.first.message += during(now);
      hits.push_back(std::move(found));
    } else if (suspects_.size() < max_suspects) {
      suspects_.push_back(std::move(found));
    }
  }

  void settle(phase now, hit_list& hits) {
    if (unsettled_) {
      judge(*unsettled_, now, hits);
      unsettled_.reset();
    }
  }

  hit_list suspects_; // of this step, if it turns out not to train
  std::optional<lint_hit> unsettled_;
  std::optional<phase> recording_in_;
  std::uint64_t idle_steps_ = 0;
  bool ran_ = false;
  bool learned_ = false;
};

} // namespace tensorvigil::detail::lint
