#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <tensorvigil/analyze/architecture_analysis/blocks.hpp>
#include <tensorvigil/analyze/architecture_analysis/wording.hpp>
#include <tensorvigil/config/architecture_analysis_config.hpp>

namespace tensorvigil::detail::structure {

inline std::string_view objection_to(const architecture_analysis_config& config) noexcept {
  const double rate = config.sampling_rate;
  return is_finite(rate) && rate >= 0 && rate <= 1
             ? ""
             : "architecture_analysis: sampling_rate must be from 0 to 1.";
}

inline void add_to(module_size& sum, const member& tensor) {
  if (tensor.tie) {
    return;
  }
  const bool buffer = tensor.is_buffer();
  std::optional<std::uint64_t>& bytes = buffer ? sum.buffer_bytes : sum.bytes;
  bytes = bytes && tensor.bytes ? std::optional(*bytes + *tensor.bytes) : std::nullopt;
  (buffer ? sum.buffer_values : sum.parameters) += tensor.count;
  if (!buffer) {
    sum.frozen += tensor.frozen ? tensor.count : 0;
    sum.dtypes.insert(tensor.type);
  }
}

inline void count_parameters(std::span<const member> all, architecture_result& out) {
  module_size total;
  // With the lowest character for its separators, a name sorts right before those in it.
  std::map<std::string, module_size, natural_order> modules;
  for (const member& tensor : all) {
    add_to(total, tensor);
    if (tensor.is_buffer()) {
      out.buffers.push_back(tensor.name);
    }
    const std::string_view layer = tensor.layer();
    std::string key;
    for (std::size_t level = 1; key.size() <= layer.size(); ++level) {
      const std::size_t end = std::min(layer.find_first_of(separators, key.size()), layer.size());
      key.append(layer.substr(key.size(), end - key.size())).append(1, '\0');
      const module_size empty{std::string(layer.substr(0, end)), level};
      add_to(modules.try_emplace(key, empty).first->second, tensor);
    }
  }
  out.total = total;
  for (auto& [key, each] : modules) {
    out.modules.push_back(std::move(each));
  }
}

inline void measure_extent(std::span<const member> all, architecture_result& out) {
  std::set<std::string_view> layers;
  std::map<std::int64_t, std::size_t> extents;
  for (const member& tensor : all) {
    if (tensor.is_weight()) {
      layers.insert(tensor.layer());
      ++extents[tensor.shape[0]];
      ++extents[tensor.shape[1]];
    }
  }
  out.depth = layers.size();
  std::size_t most = 0;
  for (const auto& [extent, count] : extents) {
    out.width = count >= most ? extent : out.width;
    out.max_width = extent;
    most = std::max(most, count);
  }
}

inline void find_symmetry(std::span<const member> all, architecture_result& out) {
  std::size_t weights = 0;
  std::size_t compared = 0;
  std::vector<repeated_units> zeros;
  const member* broken = nullptr;
  for (const member& tensor : all) {
    weights += tensor.is_weight() && !tensor.tie ? 1U : 0U;
    if (!tensor.is_weight() || tensor.tie || !tensor.compared || !tensor.content) {
      continue;
    }
    ++compared;
    const auto rows = static_cast<std::uint64_t>(tensor.shape[0]);
    if (!tensor.content->finite) { // rows of NaN are alike, but no initialiser is to blame
      broken = broken != nullptr ? broken : &tensor;
    } else if (tensor.content->zero) {
      zeros.push_back({tensor.name, 0, rows, rows - 1, 0, 1});
    } else if (tensor.content->repeats) {
      out.symmetry.emplace_back(*tensor.content->repeats).name = tensor.name;
    }
  }
  // One linear layer may begin at zero, and so may some layers among others.
  const bool adapters = std::ranges::all_of(
      zeros, [](const repeated_units& each) { return matches("*lora*|*adapter*", each.name); });
  if (zeros.size() == weights && weights >= 2 && !adapters) {
    std::erase_if(zeros, [](const repeated_units& each) { return each.copies == 0; });
    out.symmetry = zeros;
  }
  std::ranges::sort(out.symmetry, [](const repeated_units& a, const repeated_units& b) {
    return a.share() != b.share() ? a.share() > b.share() : natural_order{}(a.name, b.name);
  });
  if (broken != nullptr) {
    out.notes.push_back(text({"Weights with non-finite values were not searched for identical "
                              "units, first ",
                              quoted{broken->name}, "."}));
  }
  if (compared != weights) {
    out.notes.push_back(text({"Only ", compared, " of ", weights,
                              " weights were searched for identical units. The others were left "
                              "out by sampling_rate, or could not be read."}));
  }
}

/// `if_no_fields` says why there are none, if the survey does not.
inline architecture_result examine(std::span<const member> all,
                                   const architecture_analysis_config& config,
                                   const field_survey& survey, const char* if_no_fields) {
  architecture_result out{.tensors = all.size()};
  if (config.enable_parameter_counting && !all.empty()) {
    count_parameters(all, out);
  }
  if (config.enable_depth_width_analysis && !all.empty()) {
    measure_extent(all, out);
  }
  if (config.enable_connectivity_patterns) {
    for (const member& tensor : all) {
      if (tensor.tie) {
        out.ties.push_back(*tensor.tie);
      }
    }
    out.blocks = find_blocks(all);
    add_block_findings(out);
  }
  if (config.enable_symmetry_detection) {
    find_symmetry(all, out);
  }
  if (config.enable_receptive_field_calculation) {
    out.fields = survey.fields;
    const bool kernels = std::ranges::any_of(
        all, [](const member& tensor) { return tensor.shape.size() > 2 && tensor.is_weight(); });
    if (!survey.caveat.empty() || (out.fields.empty() && kernels)) {
      out.notes.emplace_back(survey.caveat.empty() ? if_no_fields : survey.caveat.c_str());
    }
  }
  return out;
}

} // namespace tensorvigil::detail::structure
