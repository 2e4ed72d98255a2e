#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdio>
#include <limits>
#include <numeric>
#include <string>
#include <string_view>

#include <fnmatch.h>

#include <tensorvigil/act/break_interactive.hpp>
#include <tensorvigil/analyze/architecture_analysis/field_tracker.hpp>
#include <tensorvigil/analyze/diff/name_pattern.hpp>
#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/core/pattern.hpp>
#include <tensorvigil/core/private_analysis.hpp>
#include <tensorvigil/detect/non_finite.hpp>
#include <tensorvigil/pipeline/pipeline.hpp>

#include "target.hpp"

// What people type: commands at the prompt, with their expressions and slices, and patterns.
namespace fuzz::typed_text {

namespace tv = tensorvigil;

inline inputs seeds() {
  return {">eval not (abs_max / -stddev >= 1e-3 or step != 2) and p5 * 2 < count + 1 of [:, 1]\n",
          ">print b.x[-1, ..., 3:0:-2]\ninspect activation a\np gradient b.x\nlist b*|?\nhelp\n",
          ">b op fc?\nbreak layer c if nan_count == 0\ndisable 1\nenable 1\nc\ndelete 2\nl\n",
          ">s\ninto\nout\ninspect [0:0]\nstop\nexit\n",
          "blocks.*.fc?|head\nblocks.12.fc1",
          "h.{n+1}.{layer}.{n-2}\nh.4.7.1",
          "[3, -1]\nAt step 12 \"fc1\" has 1.25e-3 (40%) at [1, 2]."};
}

/// The prompt opens at a NaN, and reads the script.
inline void converse(std::string script) {
  if (script.find("save") != std::string::npos) {
    return; // The fuzzer is to write no file but its own.
  }
  std::array<float, 24> clean = {};
  std::iota(clean.begin(), clean.end(), -3.0F);
  std::array<float, 24> faulty = clean;
  faulty[7] = std::numeric_limits<float>::quiet_NaN();

  static std::FILE* const output = std::fopen("/dev/null", "w");
  std::FILE* const input = ::fmemopen(script.data(), script.size(), "r");
  require(input != nullptr && output != nullptr, "the prompt's streams open");
  {
    const tv::pipeline<tv::backend::raw, tv::on<tv::detect::non_finite, tv::act::break_interactive>>
        debug{tv::log_sink([](tv::severity /*level*/, std::string_view /*message*/) {}),
              tv::limits{.statistics_only = script.ends_with(' ')},
              tv::act::break_interactive{.input = input, .output = output}};
    debug.activation("a", tv::view(clean.data(), {}));
    debug.activation("b.x", tv::view(faulty.data(), {2, 3, 4}, {1, 2, 6}));
    debug.op({.name = "b", .type = "fc1"});
    debug.activation("b", tv::view(clean.data(), {3, 0}));
    debug.gradient("c", tv::view(clean.data(), {24}));
  }
  std::fclose(input);
}

inline void compare_with_fnmatch(std::string_view pattern, const std::string& name) {
  bool fits = false;
  std::string glob;
  for (const char each : std::string(pattern) + '|') {
    if (each == '|') {
      fits = fits || ::fnmatch(glob.c_str(), name.c_str(), 0) == 0;
      glob.clear();
    } else {
      glob += each == '[' || each == '\\' ? std::string{'\\', each} : std::string{each};
    }
  }
  require(tv::matches(pattern, name) == fits, "a pattern fits what fnmatch says");
}

/// An input is `>` and a script, or a pattern and a name on a line each.
inline void run(std::string_view input) {
  if (input.starts_with('>') && input.size() > 1) {
    converse(std::string(input.substr(1)));
    return;
  }
  const std::string_view pattern = input.substr(0, input.find('\n'));
  std::string name(input.substr(std::min(pattern.size() + 1, input.size())));
  if (input.find('\0') == std::string_view::npos) {
    compare_with_fnmatch(pattern, name);
  }
  const tv::detail::diffing::name_pattern numbered(pattern);
  const auto numbers = numbered.match(name);
  require(!numbers || numbers->size() == numbered.placeholders().size(),
          "each placeholder has a number");
  require(!numbered.placeholders().empty() || numbers.has_value() == (name == pattern),
          "a name without placeholders fits only itself");

  // An engine's attributes, and the sentences of a finding, are searched for numbers.
  const tv::op_attribute attributes[] = {{"stride", std::string(pattern)}};
  const tv::op_details details{.attributes = attributes};
  require(tv::detail::structure::integers_of({.details = &details}, "stride").has_value(),
          "any attribute is a list");
  tv::detail::blur(name);
}

} // namespace fuzz::typed_text
