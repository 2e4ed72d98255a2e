#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace tensorvigil::detail::memory {

struct block {
  std::uintptr_t address = 0;
  std::uint64_t bytes = 0;   ///< 0 marks an empty slot
  std::uint64_t counted = 0; ///< more than `bytes` if it stands for others that have no record
  std::uint32_t born = 0;    ///< the low bits of the round
  std::uint16_t account = 0;
  std::uint16_t device = 0;
  std::uint64_t request = 0; ///< that it was told to; 0 for the pipeline
};

/// The live blocks, by device and address. It is flat, so that recording an allocation makes none.
class block_table {
public:
  [[nodiscard]] std::size_t size() const noexcept {
    return size_;
  }

  /// It must not be there already.
  void insert(const block& added) {
    if (2 * (size_ + 1) > slots_.size()) {
      rebuild(std::max<std::size_t>(2 * slots_.size(), 64), [](const block&) { return true; });
    }
    place(added);
  }

  std::optional<block> take(std::uint16_t device, std::uintptr_t address) noexcept {
    if (size_ == 0) {
      return std::nullopt;
    }
    for (std::size_t at = home(device, address); slots_[at].bytes != 0; at = wrap(at + 1)) {
      if (const block found = slots_[at]; found.address == address && found.device == device) {
        vacate(at);
        return found;
      }
    }
    return std::nullopt;
  }

  /// `keep(block&)` may change what a block is counted as.
  void filter(const auto& keep) {
    rebuild(slots_.size(), keep);
  }

private:
  [[nodiscard]] std::size_t wrap(std::size_t index) const noexcept {
    return index & (slots_.size() - 1);
  }

  /// Addresses are aligned and evenly spaced, so all their bits are mixed.
  [[nodiscard]] std::size_t home(std::uint16_t device, std::uintptr_t address) const noexcept {
    constexpr std::uint64_t odd = 0x9e3779b97f4a7c15;
    const std::uint64_t once = (std::uint64_t{address} + device) * odd;
    return wrap(static_cast<std::uint32_t>((once ^ once >> 32U) * odd >> 32U));
  }

  void place(const block& added) noexcept {
    std::size_t at = home(added.device, added.address);
    while (slots_[at].bytes != 0) {
      at = wrap(at + 1);
    }
    slots_[at] = added;
    ++size_;
  }

  /// Moves back the blocks that had to pass this slot, so that no search stops short of them.
  void vacate(std::size_t hole) noexcept {
    for (std::size_t at = wrap(hole + 1); slots_[at].bytes != 0; at = wrap(at + 1)) {
      if (wrap(at - home(slots_[at].device, slots_[at].address)) >= wrap(at - hole)) {
        slots_[std::exchange(hole, at)] = slots_[at];
      }
    }
    slots_[hole] = {};
    --size_;
  }

  void rebuild(std::size_t slots, const auto& keep) {
    std::vector<block> old = std::exchange(slots_, std::vector<block>(slots));
    size_ = 0;
    for (block& each : old) {
      if (each.bytes != 0 && keep(each)) {
        place(each);
      }
    }
  }

  std::vector<block> slots_; // a power of two, at most half full
  std::size_t size_ = 0;
};

} // namespace tensorvigil::detail::memory
