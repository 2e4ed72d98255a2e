#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdio>
#include <functional>
#include <numeric>
#include <random>
#include <string>
#include <vector>

// Compares variants of one piece of work. They take turns in a random order, and each ratio is the
// median over the rounds of two times from the same round, so a machine that drifts spoils nothing.
namespace interleave {

struct variant {
  std::string name;
  std::function<void()> work;
  std::size_t against = 0; ///< the index of the variant that it is compared with
  double target = 0;       ///< the most that the ratio may be; 0 for none
};

inline std::chrono::steady_clock::time_point started;

/// Leaves out of a variant's time what it has done so far.
inline void restart_clock() {
  started = std::chrono::steady_clock::now();
}

inline double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values[static_cast<std::size_t>(share * static_cast<double>(values.size() - 1))];
}

/// Prints a line for each variant. The first is the bare engine.
inline void compare(const std::string& title, const std::vector<variant>& variants,
                    std::size_t rounds) {
  constexpr std::size_t warm_up = 3;
  std::vector<std::vector<double>> seconds(variants.size());
  std::vector<std::size_t> order(variants.size());
  std::iota(order.begin(), order.end(), 0);
  std::mt19937 random(1);
  for (std::size_t round = 0; round < warm_up + rounds; ++round) {
    std::ranges::shuffle(order, random);
    for (const std::size_t index : order) {
      restart_clock();
      variants[index].work();
      const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - started;
      if (round >= warm_up) {
        seconds[index].push_back(taken.count());
      }
    }
  }

  std::printf("\n%s: %.2f ms, %zu rounds\n", title.c_str(), 1e3 * quantile(seconds[0], 0.5),
              rounds);
  for (std::size_t index = 1; index < variants.size(); ++index) {
    const variant& each = variants[index];
    std::vector<double> ratios(rounds);
    std::ranges::transform(seconds[index], seconds[each.against], ratios.begin(), std::divides{});
    const double ratio = quantile(ratios, 0.5);
    std::printf("  %-44s %6.3f of %s (quartiles %.3f, %.3f)", each.name.c_str(), ratio,
                variants[each.against].name.c_str(), quantile(ratios, 0.25),
                quantile(ratios, 0.75));
    if (each.target != 0) {
      std::printf(", target %.2f: %s", each.target, ratio <= each.target ? "met" : "MISSED");
    }
    std::puts("");
  }
  std::fflush(stdout);
}

} // namespace interleave
