#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <tensorvigil/analyze/model_callback.hpp>
#include <tensorvigil/core/view.hpp>

namespace tensorvigil {

/// One output of a model at one input, to be shared out among the input's features.
struct attribution_task {
  model_callbacks model = {};
  std::optional<view> input = {};         ///< one, with no batch axis
  std::optional<std::size_t> target = {}; ///< which output; the largest by default
  std::optional<view> baseline = {};      ///< what an absent feature holds; zeros by default
  std::optional<view> background = {};    ///< typical inputs, along the first axis
  std::optional<std::size_t> background_size = {}; ///< use at most so many, evenly spaced
  /// The feature of each element, numbered from 0. By default each element is a feature.
  std::vector<std::size_t> groups = {};
  std::vector<std::string> feature_names = {};
  std::string name = "input";
  std::uint64_t seed = 0;
};

} // namespace tensorvigil
