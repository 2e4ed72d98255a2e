#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include <tensorvigil/core/text.hpp>

namespace tensorvigil::detail::attributing {

/// Why the groups do not divide an input of `width` elements into features, or nothing.
inline std::string objection_to_groups(const std::vector<std::size_t>& groups, std::size_t width) {
  if (groups.empty()) {
    return {};
  }
  if (groups.size() != width) {
    return text({"`groups` has ", groups.size(), " entries for an input of ", width, " elements."});
  }
  std::vector<bool> used(width + 1);
  for (const std::size_t group : groups) {
    used[std::min(group, width)] = true;
  }
  const auto gap = std::find(used.begin(), used.end(), false);
  return std::find(gap, used.end(), true) == used.end()
             ? std::string()
             : text({"No element is in group ", gap - used.begin(),
                     ". Number the groups from 0, with no gaps."});
}

/// Which elements of an input make up each feature.
class feature_map {
public:
  feature_map() = default;

  feature_map(const std::vector<std::size_t>& groups, std::size_t width) : size_(width) {
    if (!groups.empty()) {
      size_ = *std::max_element(groups.begin(), groups.end()) + 1;
      members_.resize(size_);
      for (std::size_t element = 0; element < width; ++element) {
        members_[groups[element]].push_back(element);
      }
    }
  }

  [[nodiscard]] std::size_t size() const noexcept {
    return size_;
  }

  void copy(std::size_t feature, std::span<const float> from, std::span<float> to) const noexcept {
    if (members_.empty()) {
      to[feature] = from[feature];
      return;
    }
    for (const std::size_t element : members_[feature]) {
      to[element] = from[element];
    }
  }

  /// Calls `use(feature, sum)` with the sum of `of_element(position)` over each feature.
  void for_each_sum(const auto& of_element, const auto& use) const {
    if (members_.empty()) {
      for (std::size_t element = 0; element < size_; ++element) {
        use(element, of_element(element));
      }
      return;
    }
    for (std::size_t feature = 0; feature < size_; ++feature) {
      double sum = 0;
      for (const std::size_t element : members_[feature]) {
        sum += of_element(element);
      }
      use(feature, sum);
    }
  }

  void gather(std::vector<double>& sums, const auto& of_element) const {
    sums.resize(size_);
    for_each_sum(of_element, [&](std::size_t feature, double sum) { sums[feature] = sum; });
  }

private:
  std::size_t size_ = 0;
  std::vector<std::vector<std::size_t>> members_; ///< empty if each element is a feature
};

} // namespace tensorvigil::detail::attributing
