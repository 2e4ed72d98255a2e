#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include <ATen/core/Tensor.h>

#include <tensorvigil/core/site.hpp>

namespace tensorvigil::detail::libtorch {

struct parameter {
  std::string name;
  std::string layer;
  at::Tensor tensor;
  std::optional<std::int64_t> version = {}; ///< when it was last recorded
};

/// What is known of a module: its parameters and buffers, and whether it is in training mode.
class model {
public:
  model() = default;

  /// Takes a `torch::nn::Module`, a holder of or pointer to one, or a `torch::jit::Module`.
  template <class Module>
  explicit model(const Module& module) {
    if constexpr (requires { module->is_training(); }) {
      add_all(*module);
      is_training = [module] { return module->is_training(); };
    } else {
      add_all(module);
      is_training = [&module] { return is_in_training(module); };
    }
  }

  [[nodiscard]] const parameter* find(const at::Tensor& tensor) const noexcept {
    const auto found = by_impl_.find(tensor.unsafeGetTensorImpl());
    return found == by_impl_.end() ? nullptr : &parameters[found->second];
  }

  /// Also finds the parameter that a tensor is a view of, but slowly.
  [[nodiscard]] const parameter* owner_of(const at::Tensor& tensor) const {
    for (const parameter& each : parameters) {
      if (shares(tensor, each)) {
        return find(tensor) != nullptr ? find(tensor) : &each;
      }
    }
    return nullptr;
  }

  /// The buffer that a tensor is, or is a view of. Null if there is none.
  [[nodiscard]] const parameter* buffer_of(const at::Tensor& tensor) const {
    const auto found =
        std::ranges::find_if(buffers, [&](const parameter& each) { return shares(tensor, each); });
    return found != buffers.end() ? &*found : nullptr;
  }

  std::vector<parameter> parameters;
  std::vector<parameter> buffers;
  std::function<bool()> is_training;

private:
  static bool shares(const at::Tensor& tensor, const parameter& with) {
    return tensor.has_storage() && with.tensor.has_storage() && tensor.is_alias_of(with.tensor);
  }

  template <class Module>
  static bool is_in_training(const Module& module) {
    if constexpr (requires { module.hasattr("training"); }) {
      return module.hasattr("training") && module.is_training(); // a frozen one has none
    } else {
      return module.is_training();
    }
  }

  void add_all(const auto& module) {
    for (const auto& item : module.named_parameters()) {
      if constexpr (requires { item.key(); }) {
        add(item.key(), item.value());
      } else {
        add(item.name, item.value);
      }
    }
    for (const auto& item : module.named_buffers()) {
      if constexpr (requires { item.key(); }) {
        buffers.push_back({item.key(), {}, item.value()});
      } else {
        buffers.push_back({item.name, {}, item.value});
      }
    }
  }

  /// A weight that two layers share keeps its first name.
  void add(const std::string& name, const at::Tensor& tensor) {
    if (tensor.defined() &&
        by_impl_.emplace(tensor.unsafeGetTensorImpl(), parameters.size()).second) {
      parameters.push_back({name, std::string(layer_of(name)), tensor});
    }
  }

  std::unordered_map<const c10::TensorImpl*, std::size_t> by_impl_;
};

} // namespace tensorvigil::detail::libtorch
