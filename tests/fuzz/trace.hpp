#pragma once

#include <cstdio>
#include <string>
#include <string_view>

#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/collect/trace.hpp>
#include <tensorvigil/io/trace_reader.hpp>
#include <tensorvigil/pipeline/presets.hpp>
#include <tensorvigil/pipeline/replay.hpp>
#include <tensorvigil/pipeline/threading.hpp>

#include "target.hpp"
#include "trace_seeds.hpp"

// One of our traces, replayed to every detector and recorded again.
namespace fuzz::trace {

namespace tv = tensorvigil;

inline inputs seeds() {
  return trace_seeds();
}

inline void run(std::string_view input) {
  const std::string path = scratch_file("input.jsonl", with_repeats(input));
  tv::trace_listener deaf;
  if (tv::read_trace(path, deaf)) {
    return; // A pipeline costs more than the reading, and would see only a shorter trace.
  }
  const std::string copy = scratch_path("copy.jsonl");
  {
    tv::pipeline<tv::backend::raw, tv::preset::training, tv::collect::flight_recorder,
                 tv::collect::trace, tv::threading::single>
        debug{tv::log_sink([](tv::severity /*level*/, std::string_view /*message*/) {}),
              tv::collect::trace{copy}};
    require(!tv::replay(path, debug).error, "a trace that can be read can be replayed");
  }
  const auto failed = tv::read_trace(copy, deaf);
  require(!failed, ("its copy can be read: " + failed.value_or(tv::failure{}).message()).c_str());
  std::remove(copy.c_str());
}

} // namespace fuzz::trace
