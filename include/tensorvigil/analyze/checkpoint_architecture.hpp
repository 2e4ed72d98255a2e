#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/architecture_analysis/examine.hpp>
#include <tensorvigil/io/tensor_file/stored_values.hpp>

namespace tensorvigil {

struct checkpoint_options {
  architecture_analysis_config config = {};
  std::span<const sliding_window> windows = {}; ///< along the longest path, from the input on
};

struct checkpoint_result {
  architecture_result model = {}; ///< empty after an error
  std::optional<failure> error = {};
};

namespace detail::structure {

inline member member_of(const stored_tensor& tensor) {
  member out{tensor.name, stored_values(tensor).layout().shape,
             tensor.type ? std::string(tensor.type_name()) : tensor.foreign.name, tensor.count};
  out.quantized = !tensor.quantized_as.empty();
  if (tensor.type) {
    out.bytes = out.quantized ? tensor.quantized_bytes : tensor.count * size_of(*tensor.type);
  }
  return out;
}

/// A file holds a tied weight once for each name, if at all. The first name is its owner, but an
/// output layer borrows from the embedding.
inline void tie_by_content(std::vector<member>& all) {
  std::map<std::string, const member*> owners;
  for (const bool heads : {false, true}) {
    for (member& each : all) {
      if (matches("*head*|output.*|cls.*", each.name) != heads || !each.is_distinctive()) {
        continue;
      }
      const auto [owner, is_new] = owners.try_emplace(
          text({each.shape, each.type, " ", each.content.value_or(content{}).hash}), &each);
      if (!is_new) {
        each.tie = {each.name, owner->second->name, each.count};
      }
    }
  }
}

} // namespace detail::structure

/// What `architecture_analysis` finds, from the tensors of one model as `list_tensors` gives them.
/// It reads each value once.
[[nodiscard]] inline checkpoint_result analyze_checkpoint(std::span<const stored_tensor> tensors,
                                                          const checkpoint_options& options = {}) {
  namespace structure = detail::structure;
  const architecture_analysis_config& config = options.config;
  if (const std::string_view objection = structure::objection_to(config); !objection.empty()) {
    return {.error = failure{.reason = std::string(objection)}};
  }
  std::map<std::string_view, const stored_tensor*, detail::natural_order> by_name;
  for (const stored_tensor& tensor : tensors) {
    if (const auto [known, is_new] = by_name.try_emplace(tensor.name, &tensor); !is_new) {
      return {.error = failure{tensor.file, detail::text({detail::quoted{tensor.name}}),
                               detail::text({"it is also in ", detail::quoted{known->second->file},
                                             ". Give the files of one model only."})}};
    }
  }
  std::vector<structure::member> all;
  std::size_t weights = 0;
  std::size_t unread = 0;
  for (const auto& [name, tensor] : by_name) {
    structure::member& each = all.emplace_back(structure::member_of(*tensor));
    if (!tensor->type) {
      ++unread;
      continue;
    }
    each.compared = config.enable_symmetry_detection && each.is_weight() &&
                    structure::is_among(config.sampling_rate, weights++);
    const stored_values values(*tensor);
    each.content = structure::read_content(values, each.compared);
    if (values.error()) {
      return {.error = values.error()};
    }
  }
  structure::tie_by_content(all);
  architecture_result model = structure::examine(
      all, config, structure::follow_chain(options.windows, config.max_receptive_field_depth),
      "The receptive field is not known, as a checkpoint holds no strides and no order of layers. "
      "Give them as windows.");
  structure::add_symmetry_finding(model);
  if (unread != 0) {
    model.notes.push_back(detail::text(
        {"Tensors whose dtype cannot be read: ", unread, ". They count by their shapes alone."}));
  }
  return {std::move(model)};
}

} // namespace tensorvigil
