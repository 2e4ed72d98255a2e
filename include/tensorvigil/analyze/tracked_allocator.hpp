#pragma once

#include <cstddef>
#include <memory>
#include <memory_resource>
#include <string>
#include <type_traits>
#include <utility>

#include <tensorvigil/core/allocation.hpp>
#include <tensorvigil/probe.hpp>

// Adaptors that tell a pipeline or a request of each block, and leave the work to their upstream.
// What they tell must outlive the blocks. If it does not follow memory, they only pass calls on.
namespace tensorvigil {

class tracked_resource final : public std::pmr::memory_resource {
public:
  /// It copies the tag's text.
  explicit tracked_resource(probe debug, const memory_tag& tag = {},
                            std::pmr::memory_resource& upstream = *std::pmr::get_default_resource())
      : debug_(debug.interest().allocations ? debug : probe()), owner_(tag.owner),
        device_(tag.device), category_(tag.category), upstream_(&upstream) {}

  tracked_resource(const tracked_resource&) = delete;
  tracked_resource& operator=(const tracked_resource&) = delete;

  [[nodiscard]] std::pmr::memory_resource* upstream_resource() const noexcept {
    return upstream_;
  }

private:
  void* do_allocate(std::size_t bytes, std::size_t alignment) override {
    void* const block = upstream_->allocate(bytes, alignment);
    if (bytes != 0) { // an empty block may share its address with another
      debug_.allocated(block, bytes, {owner_, category_, device_});
    }
    return block;
  }

  void do_deallocate(void* block, std::size_t bytes, std::size_t alignment) override {
    if (bytes != 0) {
      debug_.freed(block, device_);
    }
    upstream_->deallocate(block, bytes, alignment);
  }

  [[nodiscard]] bool do_is_equal(const std::pmr::memory_resource& other) const noexcept override {
    return this == &other;
  }

  probe debug_;
  std::string owner_;
  std::string device_;
  memory_category category_;
  std::pmr::memory_resource* upstream_;
};

/// A standard allocator. Containers copy it freely, so it does not copy the tag's text, which must
/// outlive it. One that is made with no arguments tells nobody.
template <class T, class Upstream = std::allocator<T>>
class tracked_allocator {
  using traits = std::allocator_traits<Upstream>;
  static_assert(std::is_same_v<T, typename traits::value_type>,
                "tensorvigil: a tracked_allocator's upstream must allocate the same type.");

public:
  using value_type = T;
  using pointer = typename traits::pointer;
  using size_type = typename traits::size_type;
  // Blocks stay with the allocator that told of them, wherever the upstream allows that.
  using propagate_on_container_copy_assignment =
      typename traits::propagate_on_container_copy_assignment;
  using propagate_on_container_move_assignment =
      std::bool_constant<traits::propagate_on_container_move_assignment::value ||
                         traits::is_always_equal::value>;
  using propagate_on_container_swap =
      std::bool_constant<traits::propagate_on_container_swap::value ||
                         traits::is_always_equal::value>;

  template <class U>
  struct rebind {
    using other = tracked_allocator<U, typename traits::template rebind_alloc<U>>;
  };

  tracked_allocator() = default;

  explicit tracked_allocator(probe debug, const memory_tag& tag = {},
                             const Upstream& upstream = Upstream()) noexcept
      : debug_(debug.interest().allocations ? debug : probe()), tag_(tag), upstream_(upstream) {}

  template <class U, class Other>
  tracked_allocator(const tracked_allocator<U, Other>& other) noexcept
      : debug_(other.debug_), tag_(other.tag_), upstream_(other.upstream_) {}

  [[nodiscard]] pointer allocate(size_type count) {
    const pointer block = traits::allocate(upstream_, count);
    if (count != 0) {
      // NOLINTNEXTLINE(bugprone-sizeof-expression): a container may hold pointers
      debug_.allocated(std::to_address(block), count * sizeof(T), tag_);
    }
    return block;
  }

  void deallocate(pointer block, size_type count) noexcept {
    if (count != 0) {
      debug_.freed(std::to_address(block), tag_.device);
    }
    traits::deallocate(upstream_, block, count);
  }

  template <class U, class... Arguments>
  void construct(U* place, Arguments&&... arguments) noexcept(
      noexcept(traits::construct(std::declval<Upstream&>(), place, std::declval<Arguments>()...))) {
    traits::construct(upstream_, place, std::forward<Arguments>(arguments)...);
  }

  template <class U>
  void destroy(U* place) noexcept {
    traits::destroy(upstream_, place);
  }

  [[nodiscard]] size_type max_size() const noexcept {
    return traits::max_size(upstream_);
  }

  [[nodiscard]] tracked_allocator select_on_container_copy_construction() const {
    return tracked_allocator(debug_, tag_,
                             traits::select_on_container_copy_construction(upstream_));
  }

  /// Whether each can free the other's blocks, and would tell the same listener.
  template <class U, class Other>
  bool operator==(const tracked_allocator<U, Other>& other) const noexcept {
    return debug_ == other.debug_ && tag_.device == other.tag_.device &&
           upstream_ == other.upstream_;
  }

private:
  template <class, class>
  friend class tracked_allocator;

  probe debug_;
  memory_tag tag_;
  [[no_unique_address]] Upstream upstream_;
};

} // namespace tensorvigil
