#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace tensorvigil::tool::exporting {

struct mean_time {
  double total = 0; ///< in nanoseconds
  std::uint64_t count = 0;

  void add(std::uint64_t nanoseconds) noexcept {
    total += static_cast<double>(nanoseconds);
    ++count;
  }
};

/// Named nodes and the links between them, each once however often it is seen. Past a fixed size
/// it takes no new ones.
class graph {
public:
  struct node {
    std::size_t id = 0; ///< from 0, in the order of first sight
    bool is_op = false;
    std::string type = {};
    mean_time time = {};
  };

  using node_map = std::map<std::string, node, std::less<>>;
  using link_map = std::map<std::pair<std::size_t, std::size_t>, mean_time>;

  /// Null if there is no room. `type` is that of the op that makes the node, and the first stays.
  node* node_for(std::string_view name, std::optional<std::string_view> type = std::nullopt) {
    auto at = nodes_.find(name);
    if (at == nodes_.end()) {
      if (!reserve(name.size())) {
        return nullptr;
      }
      at = nodes_.emplace(name, node{.id = nodes_.size()}).first;
    }
    node& found = at->second;
    if (type && !found.is_op && reserve(type->size())) {
      found.is_op = true;
      found.type = *type;
    }
    return &found;
  }

  /// Null if there is no room for the link, or was none for one of its ends.
  mean_time* link_for(const node* from, const node* to) {
    if (from == nullptr || to == nullptr) {
      return nullptr;
    }
    const std::pair ends(from->id, to->id);
    return links_.contains(ends) || reserve(0) ? &links_[ends] : nullptr;
  }

  [[nodiscard]] const node_map& nodes() const noexcept {
    return nodes_;
  }

  [[nodiscard]] const link_map& links() const noexcept {
    return links_;
  }

  [[nodiscard]] bool complete() const noexcept {
    return bytes_ <= budget;
  }

private:
  static constexpr std::size_t budget = std::size_t{32} << 20U;
  static constexpr std::size_t bytes_per_entry = 128;

  bool reserve(std::size_t text_size) noexcept {
    bytes_ += complete() ? bytes_per_entry + text_size : 0;
    return complete();
  }

  node_map nodes_;
  link_map links_;
  std::size_t bytes_ = 0;
};

} // namespace tensorvigil::tool::exporting
