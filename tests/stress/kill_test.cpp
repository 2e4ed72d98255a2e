#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <thread>
#include <vector>

#include <catch2/catch_test_macros.hpp>
#include <nlohmann/json.hpp>

#include "stress/child_process.hpp"
#include "stress/recording_pipeline.hpp"
#include "stress/trace_census.hpp"
#include "support/scratch_directory.hpp"
#include "support/tensors.hpp"

namespace {

constexpr std::uint64_t steps_between_faults = 50;

/// What the writer knows to be on disk.
struct progress {
  std::atomic<bool> begun = false;
  std::atomic<std::uint64_t> steps = 0;
  std::atomic<std::uint64_t> faults = 0;
};

[[noreturn]] void write_for_ever(const tv::collect::trace& settings, std::uint64_t seed,
                                 progress& done) {
  oracle::random_source random(seed);
  const oracle::tensor values = oracle::bell_row(tv::dtype::f32, 64, 0, 1);
  const std::int64_t steps_between_flushes = random.between(1, 40);
  stress::recording_pipeline debug{settings, stress::no_log()};
  done.begun = true;
  for (std::uint64_t step = 0;; ++step) {
    debug.activation("x", values.part(0, random.between(1, 64)));
    if (step % steps_between_faults == 7) {
      debug.activation("y", std::vector{std::numeric_limits<float>::quiet_NaN()});
      done.steps = step; // a finding is written before its call returns
      ++done.faults;
    }
    debug.end_step();
    if (random.between(1, steps_between_flushes) == 1) {
      debug.get<tv::collect::trace>().flush();
      done.steps = step + 1;
    }
  }
}

/// The records in a folder, as another parser reads them.
struct files_census {
  std::size_t steps = 0;
  std::size_t tensors = 0;
  std::size_t bad_lines = 0;
  std::size_t cut_lines = 0;

  explicit files_census(const fixture::scratch_directory& folder) {
    for (const std::string& name : folder.files()) {
      const std::string text = fixture::contents_of(folder / name);
      for (std::size_t start = 0; start < text.size();) {
        const std::size_t end = std::min(text.find('\n', start), text.size());
        const auto line = nlohmann::json::parse(text.substr(start, end - start), nullptr, false);
        if (line.is_object()) {
          steps += line.at("kind") == "step" ? 1U : 0U;
          tensors += line.at("kind") == "tensor" ? 1U : 0U;
        } else {
          ++(end == text.size() ? cut_lines : bad_lines);
        }
        start = end + 1;
      }
    }
  }
};

std::size_t jumps_in(const std::vector<std::uint64_t>& steps) {
  std::size_t jumps = 0;
  std::uint64_t expected = 0;
  for (const std::uint64_t step : steps) {
    jumps += step != expected ? 1 : 0;
    expected = step + 1;
  }
  return jumps;
}

} // namespace

TEST_CASE("a writer that is killed at any moment leaves every flushed record", "[kill]") {
  oracle::random_source random(1);
  int with_gaps = 0;
  int cut = 0;
  for (std::uint64_t trial = 0; trial < 100; ++trial) {
    const fixture::scratch_directory folder;
    const std::string path = folder / "run.jsonl";
    const bool rotates = trial % 2 == 1;
    tv::collect::trace settings{path};
    settings.max_bytes = rotates ? 400'000 : settings.max_bytes;
    // The seed chooses a step to wait for, and how long after that the signal is sent.
    const auto steps = static_cast<std::uint64_t>(trial < 10 ? 0 : random.between(0, 1000));
    const std::chrono::microseconds delay(random.between(0, 2000));
    CAPTURE(trial, steps, delay);

    stress::child_process<progress> writer(
        [&](progress& done) { write_for_ever(settings, trial, done); });
    const progress& done = writer.report();
    while (writer.running() && (!done.begun || done.steps < steps)) {
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
    std::this_thread::sleep_for(delay);
    REQUIRE(writer.kill());

    const files_census written(folder);
    CHECK(written.bad_lines == 0);
    CHECK(written.cut_lines <= 1);
    const stress::trace_census read(path);
    CHECK(read.error == stress::no_error);
    CHECK(read.warnings == written.cut_lines);
    CHECK(read.steps.size() == written.steps);
    CHECK(read.tensors == written.tensors);
    CHECK((read.steps.empty() ? 0 : read.steps.back() + 1) >= done.steps);
    CHECK(read.gaps <= (rotates ? 1U : 0U)); // after the first segment
    CHECK(jumps_in(read.steps) == read.gaps);
    // Rotation restates as many findings as a 32nd of `max_bytes` holds, which is at least these.
    CHECK(read.faults.size() >= std::min<std::uint64_t>(done.faults, rotates ? 4 : 9999));

    stress::recording_pipeline{settings, stress::no_log()}.end_step();
    const stress::trace_census restarted(path);
    CHECK(restarted.error == stress::no_error);
    CHECK(restarted.steps.size() == read.steps.size() + 1);
    with_gaps += read.gaps != 0 ? 1 : 0;
    cut += written.cut_lines != 0 ? 1 : 0;
  }
  CHECK(with_gaps != 0);
  WARN("Of 100 writers, " << with_gaps << " had deleted segments and " << cut
                          << " left a cut line");
}
