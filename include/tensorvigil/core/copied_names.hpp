#pragma once

#include <cstddef>
#include <cstring>
#include <initializer_list>
#include <new>
#include <string_view>

#include <tensorvigil/core/attributes.hpp>

namespace tensorvigil::detail {

/// A timer's copies of its names. A few short ones take no allocation.
///
/// It uses no container: a file with other `-m` flags would leave its own build of the container's
/// functions to the linker, which may then give that to every file.
class copied_names {
public:
  TENSORVIGIL_INLINE copied_names() noexcept {} // NOLINT(modernize-use-equals-default): no zeroing
  copied_names(const copied_names&) = delete;
  copied_names& operator=(const copied_names&) = delete;

  TENSORVIGIL_INLINE ~copied_names() {
    if (heap_ != nullptr) {
      ::operator delete(heap_);
    }
  }

  /// Call it once.
  TENSORVIGIL_INLINE void keep(std::string_view first, std::string_view second,
                               std::initializer_list<std::string_view> rest = {}) {
    const std::size_t table_bytes = (2 + rest.size()) * sizeof(std::string_view);
    std::size_t bytes = table_bytes + first.size() + second.size();
    for (const std::string_view& name : rest) {
      bytes += name.size();
    }
    heap_ = bytes > sizeof(local_) ? ::operator new(bytes) : nullptr;
    void* const block = heap_ != nullptr ? heap_ : local_;
    names_ = static_cast<std::string_view*>(block);
    char* text = add(second, add(first, static_cast<char*>(block) + table_bytes));
    for (const std::string_view& name : rest) {
      text = add(name, text);
    }
  }

  [[nodiscard]] TENSORVIGIL_INLINE const std::string_view* data() const noexcept {
    return names_;
  }
  [[nodiscard]] TENSORVIGIL_INLINE std::size_t size() const noexcept {
    return size_;
  }

private:
  TENSORVIGIL_INLINE char* add(const std::string_view& name, char* text) noexcept {
    if (!name.empty()) {
      std::memcpy(text, name.data(), name.size());
    }
    ::new (static_cast<void*>(names_ + size_++)) std::string_view(text, name.size());
    return text + name.size();
  }

  alignas(std::string_view) std::byte local_[256]; // the views, and then their text
  void* heap_ = nullptr;
  std::string_view* names_ = nullptr;
  std::size_t size_ = 0;
};

} // namespace tensorvigil::detail
