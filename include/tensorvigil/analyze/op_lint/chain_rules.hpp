#pragma once

#include <optional>
#include <string>

#include <tensorvigil/analyze/op_lint/lineage.hpp>
#include <tensorvigil/analyze/op_lint/result.hpp>

// The rules about one op that follows another.
namespace tensorvigil::detail::lint {

/// The least and the greatest of a softmax's values.
struct probability_range {
  double least;
  double greatest;
};

/// `op` has the values of the softmax `maker` as its first input.
inline std::optional<lint_hit> misused_softmax(const seen_op& op, std::string_view maker,
                                               const std::optional<probability_range>& range) {
  if (op.what != op_class::log && op.what != op_class::softmax &&
      op.what != op_class::takes_logits) {
    return std::nullopt;
  }
  std::string given = text({"the probabilities of the softmax ", quoted{maker}});
  if (range) {
    append(given, {", which lie from ", range->least, " to ", range->greatest});
  }
  lint_hit found =
      op.what == op_class::log
          ? hit(lint_rule::log_after_softmax, severity::medium, op.name,
                text({"takes the log of ", given, ". One that underflows to 0 gives -Inf."}),
                "Apply log_softmax to the logits, in place of both ops.")
          : hit(lint_rule::softmax_twice, severity::high, op.name,
                text({"is a ", quoted{op.type}, ", which takes logits, but is given ", given,
                      ". As logits they differ by 1 at most, so the result is flattened."}),
                text({"Remove ", quoted{maker}, ", or pass its input here."}));
  if (range) {
    found.first.add_evidence("least_probability", range->least);
    found.first.add_evidence("greatest_probability", range->greatest);
  }
  return found;
}

/// `op` passes on the values of `source`, which have this past.
inline std::optional<lint_hit> cast_round_trip(const seen_op& op, const operand& source,
                                               const ancestry& past) {
  const operand& output = op.outputs.front();
  if (op.what == op_class::move || past.cast.empty() || !converts(source, output) ||
      output.layout->type != past.cast_from) {
    return std::nullopt;
  }
  const bool lossy = !past.through.empty();
  lint_hit found = hit(
      lint_rule::cast_round_trip, lossy ? severity::medium : severity::low, op.name,
      text({"casts ", output.layout->shape, " values from ", name_of(source.layout->type),
            " back to ", name_of(past.cast_from), ", which they left at ", quoted{past.cast},
            ", with nothing computed on the way. ",
            lossy ? text({"They stay rounded to ", past.through, "."}) : "They are as they were."}),
      text({"Use the input of ", quoted{past.cast}, " here",
            lossy ? ", unless the rounding is meant." : "."}));
  found.first.add_evidence("values", static_cast<double>(count_of(output.layout->shape)));
  return found;
}

} // namespace tensorvigil::detail::lint
