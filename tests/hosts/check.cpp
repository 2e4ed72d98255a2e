// What must hold on every compiler, CPU and system.
//
//   check FOLDER [LEVEL]   writes in FOLDER; LEVEL is the best one that this CPU should get

#include <cstdint>
#include <cstdio>
#include <string>
#include <tuple>

#include <tensorvigil/act/save_tensor.hpp>
#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/collect/trace.hpp>
#include <tensorvigil/pipeline/presets.hpp>
#include <tensorvigil/pipeline/replay.hpp>

#include "hosts/checklist.hpp"
#include "stat/scans.hpp"

namespace {

using tv::dtype;
using tv::float_class;

void compare_kernels(hosts::checklist& check) {
  oracle::random_source random(1);
  for (int code = 0; code < oracle::dtype_count; ++code) {
    const auto type = static_cast<dtype>(code);
    for (std::uint64_t seed = 0; seed < 14; ++seed) {
      const tv::channel_request request{static_cast<int>(seed % 7) - 3, -0.5, 1};
      check.same("any layout", scans::faults(oracle::random_tensor(type, seed), request), "");
    }
    for (const std::int64_t size : {0, 1, 15, 33, 127, 128, 257, 1023, 8193}) {
      auto tensor = oracle::zeros(type, {size}, {1}, random.bits() % 8);
      oracle::fill(tensor, random);
      check.same("the edges of registers and blocks", scans::faults(tensor), "");
    }
  }
  for (const dtype type : oracle::floating_dtypes) {
    const oracle::tensor clean = oracle::bell_row(type, 131, 4, 1);
    for (std::uint64_t position = 0; position < clean.size(); ++position) {
      constexpr float_class kinds[] = {float_class::nan, float_class::positive_infinity,
                                       float_class::negative_infinity, float_class::subnormal};
      oracle::tensor tensor = clean;
      tensor.set(position, oracle::pattern_of(type, kinds[random.bits() % 4], position));
      check.same("a lone special value", scans::faults(tensor), "");
    }
  }
}

/// Sketches and fingerprints have kernels that the oracle does not cover.
void compare_levels(hosts::checklist& check) {
  const auto digest = [](const oracle::tensor& tensor, tv::simd::level which) {
    const scans::forced_level forced(which);
    const tv::sketch sketch = scans::scan(tv::need::everything, tensor.view()).sketch.value();
    return std::tuple(sketch.sums, sketch.marks, tv::fingerprint_of(tensor.view()).value());
  };
  for (const dtype type : oracle::floating_dtypes) {
    const oracle::tensor tensor = oracle::bell_row(type, 1031, 0, 1);
    check.holds("the best level gives the scalar one's sketch and fingerprint",
                digest(tensor, tv::simd::best_level()) == digest(tensor, tv::simd::level::scalar));
  }
}

using debugger = tv::pipeline<tv::backend::raw, tv::preset::training, tv::collect::trace,
                              tv::on<tv::detect::non_finite, tv::act::save_tensor>>;

constexpr std::int64_t rows = 8;
constexpr std::int64_t units = 32;
constexpr std::uint64_t nan_position = 5 * units + 7;

oracle::tensor noise(dtype type, oracle::random_source& random, long double scale) {
  oracle::tensor values =
      oracle::row(type, rows * units, [&](std::int64_t) { return scale * random.bell(); });
  values.shape = {rows, units};
  values.strides = {units, 1};
  return values;
}

/// Gives the last activation. A faulty run explodes at step 40, and ends on a NaN.
oracle::tensor train(tv::probe debug, bool faulty) {
  oracle::random_source random(2);
  oracle::tensor hidden;
  for (int step = 0; step < 60; ++step) {
    hidden = noise(dtype::f16, random, 1);
    if (faulty && step == 59) {
      hidden.set(nan_position, oracle::pattern_of(hidden.type, float_class::nan));
      hidden.set(0, 0x1a0a); // a text file on Windows would change both bytes
    }
    debug.activation("fc1", hidden.view());
    debug.loss(2 / (1 + 0.1 * step));
    debug.gradient("fc1.weight", noise(dtype::f32, random, faulty && step == 40 ? 1e4L : 1).view());
    debug.end_step();
  }
  return hidden;
}

std::string bytes_in(const std::string& path) {
  std::string bytes;
  if (std::FILE* const file = std::fopen(path.c_str(), "rb")) {
    bytes.resize(std::size_t{1} << 16U);
    bytes.resize(std::fread(bytes.data(), 1, bytes.size(), file));
    std::fclose(file);
  }
  return bytes;
}

std::string reports_of(const debugger& debug) {
  std::string all;
  for (const tv::finding& found : debug.snapshot().findings) {
    all += describe(found);
  }
  return all;
}

void record_and_replay(hosts::checklist& check, const std::string& folder, bool faulty) {
  const std::string path = folder + "/run.jsonl";
  std::string reports;
  {
    const debugger debug{tv::collect::trace{path}, tv::act::save_tensor{folder}, hosts::no_log()};
    const oracle::tensor last = train(debug, faulty);
    check.same("the findings", hosts::findings_of(debug.snapshot()),
               faulty ? "exploding_gradient fc1.weight 40;non_finite fc1 59;" : "");
    reports = reports_of(debug);
    check.holds("the NaN is located",
                faulty == (reports.find("first at index [5, 7]") != std::string::npos));
    check.holds("the tensor at fault is saved",
                faulty == bytes_in(folder + "/step-59_activation_fc1.npy")
                              .ends_with(std::string(last.bytes.begin(), last.bytes.end())));
  }
  const std::string other_path = folder + "/again.jsonl";
  debugger again{tv::collect::trace{other_path}, tv::act::save_tensor{folder}, hosts::no_log()};
  const tv::replay_result result = tv::replay(path, again);
  check.same("the replay's error", result.error ? result.error->message() : "", "");
  check.holds("the replay has no warning", result.warnings.empty());
  check.same("the replay's steps", std::to_string(again.snapshot().run.step), "60");
  check.same("the replay's findings", reports_of(again), reports);

  const debugger rival{tv::collect::trace{other_path}, hosts::no_log()};
  check.holds("a second writer takes another file",
              rival.get<tv::collect::trace>().path().ends_with("again.segment-2.jsonl"));
}

} // namespace

int main(int argc, char** argv) {
  if (argc != 2 && argc != 3) {
    std::fputs("Usage: check FOLDER [LEVEL]\n", stderr);
    return 2;
  }
  hosts::checklist check;
  for (const tv::simd::level which : scans::supported_levels()) {
    std::printf("%s ", std::string(name_of(which)).c_str());
  }
  if (argc == 3) {
    check.same("the best level", name_of(tv::simd::best_level()), argv[2]);
  }
  compare_kernels(check);
  compare_levels(check);
  record_and_replay(check, std::string(argv[1]) + "/healthy", false);
  record_and_replay(check, std::string(argv[1]) + "/faulty", true);
  return check.conclude();
}
