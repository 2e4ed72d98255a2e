// Describes a small language model from its parameter probes. One block has lost its bias.
#include <cstddef>
#include <cstdio>
#include <random>
#include <string>
#include <vector>

#include <tensorvigil/analyze/architecture_analysis.hpp>
#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/pipeline/pipeline.hpp>

namespace tv = tensorvigil;

int main() {
  tv::pipeline<tv::backend::raw, tv::architecture_analysis> debug;

  std::mt19937 random(1);
  const auto drawn = [&](std::size_t count) {
    std::vector<float> values(count);
    for (float& value : values) {
      value = std::normal_distribution<float>(0, 0.02F)(random);
    }
    return values;
  };

  const std::vector<float> embedding = drawn(1600);
  debug.parameter("embed.weight", tv::view(embedding.data(), {100, 16}));
  for (int block = 0; block < 4; ++block) {
    const std::string name = "blocks." + std::to_string(block);
    debug.parameter(name + ".fc.weight", tv::view(drawn(256).data(), {16, 16}));
    if (block != 2) {
      debug.parameter(name + ".fc.bias", tv::view(drawn(16).data(), {16}));
    }
  }
  debug.parameter("head.weight", tv::view(embedding.data(), {100, 16}));

  const tv::architecture_result model = debug.get<tv::architecture_analysis>().result();
  const tv::analysis worded = model.to_analysis();
  std::puts(worded.headline.c_str());
  for (const std::string& note : worded.notes) {
    std::puts(note.c_str());
  }
  const bool found_both =
      model.ties.size() == 1 && model.findings.size() == 1 && model.findings[0].site == "blocks.2";
  return found_both ? 0 : 1;
}
