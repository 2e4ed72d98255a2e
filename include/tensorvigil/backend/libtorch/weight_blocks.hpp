#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include <c10/core/Storage.h>

#include <tensorvigil/backend/libtorch/model.hpp>
#include <tensorvigil/probe.hpp>

namespace tensorvigil::detail::libtorch {

/// Reports a module's parameters and buffers, most of which are older than the watch. No deleter
/// tells of their end, so each goes by the address of its storage object, which a weak reference
/// keeps from being used again.
class weight_blocks {
public:
  /// Call it again now and then, as `to()` gives a module new storages.
  void update(const probe& debug, const model& module) {
    told_.resize(module.parameters.size() + module.buffers.size());
    auto slot = told_.begin();
    for (const parameter& each : module.parameters) {
      update(debug, each, memory_category::weights, *slot++);
    }
    for (const parameter& each : module.buffers) {
      update(debug, each, memory_category::buffer, *slot++);
    }
  }

private:
  struct entry {
    c10::weak_intrusive_ptr<c10::StorageImpl> storage;
    const void* identity;
    std::size_t bytes;
    std::string device;
  };

  static void update(const probe& debug, const parameter& each, memory_category category,
                     std::optional<entry>& told) {
    const at::Tensor& tensor = each.tensor;
    if (!tensor.defined() || !tensor.has_storage() || tensor.is_meta()) {
      return;
    }
    const c10::Storage& storage = tensor.storage();
    if (told && told->identity == storage.unsafeGetStorageImpl() &&
        told->bytes == storage.nbytes()) {
      return;
    }
    if (told) {
      debug.freed(told->identity, told->device);
    }
    if (storage.allocator() != nullptr && tensor.is_cpu()) {
      debug.freed(storage.data()); // the allocator may have told of it, under an op's name
    }
    told = {storage.getWeakStorageImpl(), storage.unsafeGetStorageImpl(), storage.nbytes(),
            tensor.is_cpu() ? "" : tensor.device().str()};
    debug.allocated(told->identity, told->bytes, {each.name, category, told->device});
  }

  std::vector<std::optional<entry>> told_;
};

} // namespace tensorvigil::detail::libtorch
