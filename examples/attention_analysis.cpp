// A hand-written attention layer whose causal mask is off by one, so each query sees the next
// token.
#include <cmath>
#include <cstddef>
#include <vector>

#include <tensorvigil/act/log_warning.hpp>
#include <tensorvigil/analyze/attention_analysis.hpp>
#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/pipeline/pipeline.hpp>

namespace tv = tensorvigil;

int main() {
  tv::pipeline<tv::backend::raw, tv::on<tv::attention_analysis, tv::act::log_warning>> debug{
      tv::attention_analysis{.weights = "*.attention", .causal = "*"}};

  constexpr std::size_t heads = 2;
  constexpr std::size_t tokens = 6;
  std::vector<float> weights(heads * tokens * tokens);
  for (std::size_t row = 0; row < heads * tokens; ++row) {
    const std::size_t query = row % tokens;
    float sum = 0;
    for (std::size_t key = 0; key < tokens && key <= query + 1; ++key) { // should be key <= query
      weights[row * tokens + key] = std::exp(std::sin(static_cast<float>(row + 3 * key)));
      sum += weights[row * tokens + key];
    }
    for (std::size_t key = 0; key < tokens; ++key) {
      weights[row * tokens + key] /= sum;
    }
  }
  debug.activation("block0.attention", tv::view(weights.data(), {heads, tokens, tokens}));
  debug.end_step();

  const tv::attention_result result = debug.get<tv::attention_analysis>().result();
  return result.heads.at(0).fault == tv::attention_fault::mask_leak ? 0 : 1;
}
