#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>

#include "engine/decoder.hpp"
#include "scenario.hpp"
#include "watch.hpp"

namespace faults {
namespace {

/// A run of the decoder, in which one step has unusual tokens.
struct decoding {
  static constexpr std::size_t steps = 12;

  decoder::build kernels = {};
  decoder::tokens unusual = {};
  std::optional<bool> soils_keys = {}; ///< or else the values

  static std::size_t onset(const setup& given) {
    return 2 + given.seed % 7;
  }
  static std::size_t channel(const setup& given) {
    return std::size_t{5} * given.seed % given.width;
  }
  static std::size_t unused_slot(const setup& given) {
    return 2 * steps + given.seed % (decoder::slots - 2 * steps);
  }

  [[nodiscard]] std::vector<std::vector<float>> outputs(const setup& given, tv::probe probe) const {
    decoder model(given.width, given.seed, kernels, probe);
    decoder::tokens tokens = unusual;
    tokens.channel = channel(given);
    std::vector<std::vector<float>> all(steps);
    for (std::size_t step = 0; step < steps; ++step) {
      if (soils_keys && step == onset(given)) {
        model.soil_cache(*soils_keys, unused_slot(given));
      }
      all[step] = model.step(step == onset(given) ? tokens : decoder::tokens{});
    }
    return all;
  }

  /// Runs it, and requires the output to be non-finite first so many steps after the onset.
  [[nodiscard]] outcome run(const setup& given, std::optional<std::size_t> delay) const {
    const auto all = outputs(given, given.probe);
    const auto first_bad = std::ranges::find_if(all, [](const std::vector<float>& output) {
      return !std::ranges::all_of(output, [](float value) { return std::isfinite(value); });
    });
    outcome truth;
    truth.require("output_as_described",
                  std::cmp_equal(first_bad - all.begin(), delay ? onset(given) + *delay : steps));
    return truth;
  }
};

using cause_check = std::function<bool(const tv::root_cause&)>;

fault caused(const setup& given, std::string site, tv::mechanism how, const cause_check& holds) {
  const bool absorbed = how == tv::mechanism::absorbed_infinity;
  return {decoding::onset(given),
          {absorbed ? "absorbed_infinity" : "non_finite"},
          {std::move(site)},
          [=, onset = decoding::onset(given)](const tv::finding& found) {
            return found.step == onset && found.cause && found.cause->mechanism == how &&
                   holds(*found.cause);
          }};
}

bool in_second_row(const tv::root_cause& cause) {
  return cause.row == tv::axes{1};
}

constexpr decoder::tokens large_gate{.gated = 320};
constexpr decoder::tokens large_sum{.embedded = 4e4F, .projected = 4e4F};
constexpr decoder::tokens outlier{.embedded = 800};

outcome hidden_cast(const setup& given) {
  outcome truth = decoding{{.casts_inside = true}, large_gate}.run(given, 0);
  truth.expected = caused(given, "1.down", tv::mechanism::hidden_cast, [](const auto& cause) {
    return cause.input == "1.routed" && cause.scale_exponent == -1;
  });
  return truth;
}

scenario overflow(const char* description, decoder::tokens unusual, const char* site) {
  return {"I2", description, [=](const setup& given) {
            outcome truth = decoding{{.half = true}, unusual}.run(given, 0);
            truth.expected = caused(given, site, tv::mechanism::overflow, [=](const auto& cause) {
              return cause.channel == static_cast<std::int64_t>(decoding::channel(given));
            });
            return truth;
          }};
}

/// The run is in f32, and sound.
scenario predicted(const char* row, const char* description, decoder::tokens unusual,
                   tv::dtype accumulator, const char* site) {
  return {row, description, [=](const setup& given) {
            record_forecast(given.probe, accumulator, [&](tv::probe probe) {
              static_cast<void>(decoding{{}, unusual}.outputs(given, probe));
            });
            outcome truth = decoding{{}, unusual}.run(given, std::nullopt);
            truth.expected = site != nullptr ? std::optional(fault{0, {"precision_risk"}, {site}})
                                             : std::nullopt;
            return truth;
          }};
}

outcome collapsed_row(const setup& given) {
  const decoding faulty{{.half_norm = true}, outlier};
  outcome truth = faulty.run(given, std::nullopt);
  const std::size_t step = decoding::onset(given);
  const auto wrong = faulty.outputs(given, {});
  const auto right = decoding{{}, outlier}.outputs(given, {});
  const auto near = [](float a, float b) { return std::abs(a - b) < 0.05F; };
  truth.require("garbage", std::ranges::equal(wrong[step - 1], right[step - 1], near) &&
                               !std::ranges::equal(wrong[step], right[step], near));
  truth.expected = caused(given, "0.norm1", tv::mechanism::absorbed_infinity, in_second_row);
  return truth;
}

scenario soiled_cache(const char* description, bool keys) {
  return {"I4", description, [=](const setup& given) {
            outcome truth = decoding{.soils_keys = keys}.run(given, 0);
            truth.expected = caused(
                given, keys ? "1.scores" : "1.mixed", tv::mechanism::bad_cache,
                [=](const auto& cause) {
                  return cause.input == (keys ? "1.key_cache" : "1.value_cache") &&
                         cause.slot == static_cast<std::int64_t>(decoding::unused_slot(given));
                });
            return truth;
          }};
}

outcome masked_row(const setup& given) {
  outcome truth = decoding{{.lone_padding = true}, {.padded = true}}.run(given, 1);
  truth.expected = caused(given, "0.probabilities", tv::mechanism::masked_row,
                          [](const auto& cause) { return cause.row == tv::axes{0}; });
  return truth;
}

outcome cold_router(const setup& given) {
  outcome truth = decoding{{.naive_router = true}, {.router_shift = -200}}.run(given, 0);
  truth.expected = caused(given, "0.weights", tv::mechanism::zero_by_zero, in_second_row);
  return truth;
}

scenario sound(const char* row, const char* description, decoding same) {
  return {row, description, [=](const setup& given) { return same.run(given, std::nullopt); }};
}

} // namespace

std::vector<scenario> inference_faults() {
  using enum tv::dtype;
  return {{"I1", "A product casts 1e5 to f16 inside", hidden_cast},
          sound("I1", "Healthy: the same values, with no cast", {{}, large_gate}),
          overflow("A gate product passes 65504 in f16", large_gate, "1.gated"),
          overflow("A residual sum passes 65504 in f16", large_sum, "1.out"),
          predicted("I2", "An f32 run predicts the gate product", large_gate, f32, "1.gated"),
          predicted("I2", "An f32 run predicts the residual sum", large_sum, f32, "1.out"),
          {"I3", "A norm's variance overflows in f16", collapsed_row},
          predicted("I3", "An f32 run predicts the variance", outlier, f16, "0.norm1"),
          predicted("I3", "Healthy: the forecast, with f32 accumulators", outlier, f32, nullptr),
          sound("I3", "Healthy: f16 storage, with the variance in f32", {{.half = true}, outlier}),
          soiled_cache("NaN in an unused slot of the keys", true),
          soiled_cache("NaN in an unused slot of the values", false),
          {"I5", "A row masked entirely is cached, and surfaces a step later", masked_row},
          sound("I5", "Healthy: padding attends to itself", {{}, {.padded = true}}),
          {"I7", "Router weights that all underflow are normalised", cold_router},
          sound("I7", "Healthy: the largest logit is subtracted", {{}, {.router_shift = -200}})};
}

} // namespace faults
