// What energy_profile adds to short steps. Its RAPL zones are ordinary files, which answer sooner
// than the kernel's.

#include <filesystem>
#include <fstream>
#include <string>

#include <tensorvigil/analyze/energy_profile.hpp>
#include <tensorvigil/tensorvigil.hpp>

#include "../tests/support/scratch_directory.hpp"
#include "engines/interleave.hpp"

namespace tv = tensorvigil;

namespace {

using guard = tv::pipeline<tv::backend::raw, tv::preset::guard>;
using metered = tv::pipeline<tv::backend::raw, tv::preset::guard, tv::on<tv::energy_profile>>;

auto steps(tv::probe debug, int count, int work) {
  return [=] {
    volatile float x = 0.3F;
    for (int step = 0; step < count; ++step) {
      for (int i = 0; i < work; ++i) {
        x = 3.9F * x * (1 - x);
      }
      debug.tokens(1);
      debug.end_step();
    }
  };
}

} // namespace

int main() {
  const fixture::scratch_directory folder;
  const std::string root = folder / "powercap";
  for (const char* const package : {"0", "1"}) {
    const std::string zone = root + "/intel-rapl:" + package;
    std::filesystem::create_directories(zone);
    std::ofstream(zone + "/name") << "package-" << package << '\n';
    std::ofstream(zone + "/energy_uj") << "123456789\n";
  }
  const guard plain;
  const metered usual{tv::energy_profile{.sources = {tv::rapl_source{root}}}};
  const metered eager{tv::energy_profile{.sources = {tv::rapl_source{root}},
                                         .config = {.monitoring_interval_secs = 0}}};
  // A round is longer than the pause between readings, so that the median includes them.
  constexpr int count = 25'000;
  constexpr int work = 1000;
  interleave::compare("25,000 steps",
                      {{"guard", steps(plain, count, work)},
                       {"with energy_profile", steps(usual, count, work)},
                       {"reading at every step", steps(eager, count, work)}},
                      15);
}
