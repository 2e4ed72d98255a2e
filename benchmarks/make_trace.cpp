// Writes a trace of a given size: twenty layers of noise, under one of three pipelines.

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/collect/measure.hpp>
#include <tensorvigil/collect/trace.hpp>
#include <tensorvigil/tensorvigil.hpp>

namespace tv = tensorvigil;

namespace {

void record(tv::probe debug, const char* path, std::uintmax_t bytes) {
  constexpr std::size_t units = 64;
  constexpr std::size_t rows = 16;
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  std::vector<float> noise(std::size_t{1} << 20U);
  for (float& value : noise) {
    value = normal(random);
  }
  const auto some = [&] {
    return tv::view(&noise[random() % (noise.size() - rows * units)], {rows, units});
  };
  while (std::filesystem::file_size(path) < bytes) {
    for (int layer = 0; layer < 20; ++layer) {
      const std::string name = "blocks." + std::to_string(layer) + ".mlp";
      debug.activation(name, some());
      debug.gradient(name + ".weight", some());
      debug.parameter(name + ".weight", some());
    }
    debug.loss(2 + 0.01 * static_cast<double>(normal(random)));
    debug.end_step();
  }
}

template <class... Features>
void record_with(const char* path, std::uintmax_t bytes) {
  // One file: a segment is an eighth of the limit.
  const tv::pipeline<tv::backend::raw, tv::collect::trace, Features...> debug{
      tv::collect::trace{.path = path, .max_bytes = 16 * bytes}};
  record(debug, path, bytes);
}

} // namespace

int main(int argc, char** argv) {
  if (argc != 4) {
    std::fputs("Usage: make_trace guard|training|everything PATH MEGABYTES\n", stderr);
    return 2;
  }
  const std::string_view pipeline = argv[1];
  const std::uintmax_t bytes = std::strtoull(argv[3], nullptr, 10) * 1'000'000;
  if (pipeline == "guard") {
    record_with<>(argv[2], bytes);
  } else if (pipeline == "training") {
    record_with<tv::preset::training_with<>>(argv[2], bytes);
  } else {
    record_with<tv::collect::measure<>>(argv[2], bytes);
  }
}
