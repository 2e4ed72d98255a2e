#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include <ATen/core/Tensor.h>

#include <tensorvigil/backend/libtorch/model.hpp>
#include <tensorvigil/backend/libtorch/op_traits.hpp>

namespace tensorvigil::detail::libtorch {

/// Names one thread's ops. LibTorch has no module hooks, so an op belongs to the layer whose
/// parameter was read last: "fc1.addmm", "fc1.relu", "fc1.add", "fc1.add#2".
class namer {
public:
  /// `weight` is the first parameter among the op's inputs, or null.
  void name(std::string& out, const op_traits& op, const parameter* weight,
            std::string_view prefix) {
    if (weight != nullptr && (weight->layer != layer_ || (weight == first_ && &op == first_op_))) {
      restart();
      layer_ = weight->layer;
      first_ = weight;
      first_op_ = &op;
    }
    out.assign(layer_.empty() ? prefix : layer_).append(layer_.empty() ? "" : ".").append(op.type);

    auto seen = std::ranges::find(counts_, op.type, &count::first);
    seen = seen == counts_.end() ? counts_.emplace(seen, op.type, 0) : seen;
    seen->second = std::min(seen->second + 1, max_repeats);
    if (seen->second > 1) {
      out.append("#").append(std::to_string(seen->second));
    }
  }

  void restart() noexcept {
    layer_.clear();
    counts_.clear();
    first_ = nullptr;
  }

private:
  using count = std::pair<std::string_view, unsigned>;

  /// Later repeats share a site, or a program that ends no step would run out of them.
  static constexpr unsigned max_repeats = 256;

  std::string layer_;
  const parameter* first_ = nullptr; // to read it again in the same way is to begin a new pass
  const op_traits* first_op_ = nullptr;
  std::vector<count> counts_;
};

/// Remembers names by a number. When it is full it forgets them all, which costs only a name.
class name_memory {
public:
  void remember(std::uint64_t key, std::string_view name) {
    if (names_.size() >= capacity) {
      names_.clear();
    }
    names_[key] = name;
  }

  /// Empty if it is not known.
  [[nodiscard]] std::string_view recall(std::uint64_t key) const noexcept {
    const auto found = names_.find(key);
    return found == names_.end() ? std::string_view() : found->second;
  }

  void forget() noexcept {
    names_.clear();
  }

private:
  static constexpr std::size_t capacity = std::size_t{1} << 17U;

  std::unordered_map<std::uint64_t, std::string> names_;
};

inline std::uint64_t key_of(const at::Tensor& tensor) noexcept {
  return reinterpret_cast<std::uintptr_t>(tensor.unsafeGetTensorImpl());
}

/// Which forward op made each node of the autograd graph. Each thread numbers its own nodes, and
/// any thread may run them.
class node_origins {
public:
  void remember(std::uint64_t thread, std::uint64_t first, std::uint64_t end, std::string_view op) {
    const std::scoped_lock lock(mutex_);
    for (std::uint64_t number = first; number != end; ++number) {
      names_.remember(key(thread, number), op);
    }
  }

  void recall(std::string& out, std::uint64_t thread, std::uint64_t number) const {
    const std::scoped_lock lock(mutex_);
    out = names_.recall(key(thread, number));
  }

  void forget() {
    const std::scoped_lock lock(mutex_);
    names_.forget();
  }

  static std::uint64_t key(std::uint64_t thread, std::uint64_t number) noexcept {
    return thread << 44U ^ number;
  }

private:
  mutable std::mutex mutex_;
  name_memory names_;
};

} // namespace tensorvigil::detail::libtorch
