#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <ATen/core/grad_mode.h>

#include <tensorvigil/backend/libtorch/model.hpp>
#include <tensorvigil/core/name_table.hpp>

namespace tensorvigil::detail::libtorch {

/// Learns which ReLUs, sigmoids and tanhs are hidden layers: those that a later layer follows. One
/// in a loss, or at the output, may be flat in a healthy model.
class hidden_layers {
public:
  /// Of an activation function that has just run. In its first pass, it is not yet known to be.
  [[nodiscard]] bool includes(std::string_view name) {
    const bool known = known_.find(name) != nullptr;
    if (!known && latest_ != nullptr && waiting_.size() < max_waiting) {
      waiting_.emplace_back(name);
      recording_ = at::GradMode::is_enabled();
    }
    return known;
  }

  void note(const model& owner, const parameter& weight) {
    if (&owner == owner_ && latest_ != nullptr && latest_ < &weight &&
        recording_ == at::GradMode::is_enabled()) {
      for (const std::string& name : waiting_) {
        known_.find_or_add(name);
      }
    }
    waiting_.clear();
    owner_ = &owner;
    latest_ = &weight;
  }

  void end_pass() noexcept {
    waiting_.clear();
    latest_ = nullptr;
  }

private:
  static constexpr std::size_t max_waiting = 8;

  name_table<bool> known_;
  std::vector<std::string> waiting_;
  bool recording_ = false; // a teacher that runs after the loss is no later layer
  const model* owner_ = nullptr;
  const parameter* latest_ = nullptr;
};

} // namespace tensorvigil::detail::libtorch
