// Each fuzzer is this file, with FUZZ_TARGET defined and that target's header put before it.

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <random>
#include <string>

#include "extreme_numbers.hpp"

#ifndef FUZZ_TARGET // as for clang-tidy, which is to see them all
#include "candle_graph.hpp"
#include "checkpoint.hpp"
#include "command.hpp"
#include "documents.hpp"
#include "numpy.hpp"
#include "onnx.hpp"
#include "trace.hpp"
#include "typed_text.hpp"
#define FUZZ_TARGET numpy
#endif

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names

/// Puts the seeds in the folder that FUZZ_SEEDS names, before libFuzzer reads its corpus.
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  if (const char* const folder = std::getenv("FUZZ_SEEDS")) {
    int number = 0;
    for (const std::string& seed : fuzz::FUZZ_TARGET::seeds()) {
      fuzz::write_file(std::string(folder) + "/seed-" + std::to_string(++number), seed);
    }
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuzz::FUZZ_TARGET::run({reinterpret_cast<const char*>(data), size});
  return 0;
}

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t room, unsigned seed) {
  std::minstd_rand random(seed);
  if (random() % 3 != 0) {
    return LLVMFuzzerMutate(data, size, room);
  }
  char* const text = reinterpret_cast<char*>(data);
  return fuzz::with_extreme_number({text, size}, random).copy(text, room);
}

// NOLINTEND(readability-identifier-naming)
