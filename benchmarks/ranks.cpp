// How the cost of comparing ranks grows with their number. The ranks are threads with a pipeline
// each, and the traces that they leave are then merged. Given a folder, it keeps them there.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <ctime>
#include <filesystem>
#include <string>
#include <vector>

#include <sys/resource.h>
#include <unistd.h>

#include <tensorvigil/analyze/rank_traces.hpp>
#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/collect/trace.hpp>
#include <tensorvigil/pipeline/pipeline.hpp>

#include "support/thread_ranks.hpp"

namespace {

namespace tv = tensorvigil;
namespace fs = std::filesystem;

constexpr int layers = 8;

/// The last rank's weights part from the others' halfway.
void train(const thread_ranks::group& group, const std::string& path, int steps) {
  tv::pipeline<tv::backend::raw, tv::rank_check, tv::collect::trace> debug{
      tv::collect::trace{path},
      tv::rank_check{.config = {.enable_load_balancing_analysis = false}}};
  const auto watch = tv::attach(debug, group);
  std::vector<float> values(256);
  for (int step = 0; step < steps; ++step) {
    for (int layer = 0; layer < layers; ++layer) {
      const std::string name = "layer" + std::to_string(layer);
      std::ranges::generate(
          values, [seed = step + layer]() mutable { return std::sin(static_cast<float>(++seed)); });
      debug.gradient(name, values);
      {
        const auto waiting = debug.time_collective({name, "all_reduce", {{tv::dtype::f32, {256}}}});
      }
      values[0] += group.rank() + 1 == group.size() && 2 * step >= steps ? 0.01F : 0;
      debug.parameter(name, values);
    }
    debug.end_step();
  }
}

/// Gives the nanoseconds that merging took for each byte of the traces, or 0 if it went wrong.
double measure(const fs::path& folder, std::size_t count, int steps, double first) {
  std::vector<std::string> paths;
  paths.reserve(count);
  for (std::size_t rank = 0; rank < count; ++rank) {
    paths.push_back(folder / ("rank-" + std::to_string(rank) + ".jsonl"));
  }
  thread_ranks ranks(count);
  ranks.run([&](const thread_ranks::group& group) { train(group, paths[group.rank()], steps); });
  double bytes = 0;
  for (const std::string& path : paths) {
    bytes += static_cast<double>(fs::file_size(path));
  }
  double seconds = 0;
  for (int round = 0; round < 3; ++round) {
    const std::clock_t began = std::clock();
    const tv::merge_result merged =
        tv::merge_ranks(paths, {.config = {.enable_load_balancing_analysis = false}});
    const double took = static_cast<double>(std::clock() - began) / CLOCKS_PER_SEC;
    seconds = round == 0 ? took : std::min(seconds, took);
    if (merged.findings.size() != 1 ||
        merged.findings[0].measured("rank") != static_cast<double>(count - 1)) {
      std::printf("The drifting rank was not found. %s\n",
                  merged.error.value_or(tv::failure{}).message().c_str());
      return 0;
    }
  }
  const double cost = 1e9 * seconds / bytes;
  std::printf("%6zu %6d %9.1f %9.3f %12.2f %16.0f\n", count, steps, bytes / 1e6, seconds,
              first == 0 ? 1 : cost / first,
              static_cast<double>(std::ranges::max(ranks.bytes)) / steps);
  return cost;
}

} // namespace

int main(int count, char** arguments) {
  if (rlimit files = {}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  const fs::path root = count > 1
                            ? fs::path(arguments[1])
                            : fs::temp_directory_path() / ("ranks-" + std::to_string(getpid()));
  std::printf("\nMerging ranks' traces, and the bytes that a rank hands to the live all-reduce:\n"
              " ranks  steps        MB   seconds  time a byte  live bytes a step\n");
  double first = 0;
  bool sound = true;
  for (const auto& [ranks, steps] :
       {std::pair(4U, 20), {16U, 20}, {64U, 20}, {256U, 20}, {1024U, 20}, {64U, 320}}) {
    const double cost =
        measure(root / (std::to_string(ranks) + "x" + std::to_string(steps)), ranks, steps, first);
    first = first == 0 ? cost : first;
    sound = sound && cost != 0;
  }
  if (count == 1) {
    fs::remove_all(root);
  }
  return sound ? 0 : 1;
}
