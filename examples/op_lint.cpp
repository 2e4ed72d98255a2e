// A hand-written engine tells the lint which op made each tensor. Its loss has two mistakes.
#include <cmath>
#include <vector>

#include <tensorvigil/act/log_warning.hpp>
#include <tensorvigil/analyze/made_by.hpp>
#include <tensorvigil/analyze/op_lint.hpp>
#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/pipeline/pipeline.hpp>

namespace tv = tensorvigil;

int main() {
  tv::pipeline<tv::backend::raw, tv::on<tv::op_lint, tv::act::log_warning>> debug;

  const std::vector<float> logits = {84, 80, 2, -5};
  std::vector<float> values = logits;
  const tv::view input(logits.data(), {4});
  const tv::view output(values.data(), {4});

  // The maximum is not subtracted first, so exp comes close to the end of f32.
  float sum = 0;
  for (float& each : values) {
    each = std::exp(each);
    sum += each;
  }
  debug.activation("powers", output, tv::made_by("exp", {{"logits", input}}));
  for (float& each : values) {
    each /= sum;
  }
  debug.activation("probs", output, tv::made_by("softmax", {{"logits", input}}));

  // log_softmax would not go through the tiny probabilities.
  for (float& each : values) {
    each = std::log(each);
  }
  debug.activation("log_probs", output, tv::made_by("log", {{"probs"}}));
  debug.end_step();

  const tv::lint_result result = debug.get<tv::op_lint>().result();
  const bool found_both = result.count(tv::lint_rule::exp_near_overflow) == 1 &&
                          result.count(tv::lint_rule::log_after_softmax) == 1;
  return found_both ? 0 : 1;
}
