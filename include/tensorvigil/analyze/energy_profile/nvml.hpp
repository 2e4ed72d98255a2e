#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <tensorvigil/analyze/energy_profile.hpp>
#include <tensorvigil/core/pattern.hpp>
#include <tensorvigil/core/text.hpp>
#include <tensorvigil/os/shared_library.hpp>

struct nvmlDevice_st; // NOLINT(readability-identifier-naming): as nvml.h declares it

namespace tensorvigil {

namespace detail::energy {

/// NVIDIA's library, loaded and initialised. The types are those of nvml.h, where a status is an
/// enumeration with 0 for success, and a device is an opaque pointer.
class nvml_library {
public:
  using device = nvmlDevice_st*;

  explicit nvml_library(const std::string& path) : library_(path) {
    if (!library_.failure().empty()) {
      failure_ = text({"it cannot be loaded: ", quoted{library_.failure()}});
    } else if (const int status = call("nvmlInit_v2"); status != 0) {
      failure_ = failed("nvmlInit_v2", status);
    }
  }

  nvml_library(const nvml_library&) = delete;
  nvml_library& operator=(const nvml_library&) = delete;

  ~nvml_library() {
    if (failure_.empty()) { // NVML counts its users, so the host's own use goes on
      (void)call("nvmlShutdown");
    }
  }

  /// Empty if it is ready.
  [[nodiscard]] const std::string& failure() const noexcept {
    return failure_;
  }

  template <class... Arguments>
  [[nodiscard]] int call(const char* name, Arguments... arguments) const {
    auto* const function = library_.find<int(Arguments...)>(name);
    return function != nullptr ? function(arguments...) : function_not_found;
  }

  [[nodiscard]] std::string failed(const char* name, int status) const {
    auto* const describe = library_.find<const char*(int)>("nvmlErrorString");
    const char* const words = describe != nullptr ? describe(status) : nullptr;
    if (words == nullptr) {
      return status == function_not_found ? text({"the library has no ", name})
                                          : text({name, " gave status ", status});
    }
    return text({name, " gave ", quoted{words}});
  }

  /// NVML counts in thousandths of a joule or a watt.
  template <class Count>
  [[nodiscard]] reading thousandths(const char* name, device card) const {
    Count count = 0;
    const int status = call(name, card, &count);
    return status == 0 ? reading{static_cast<double>(count) / 1e3}
                       : reading{.failure = failed(name, status)};
  }

private:
  static constexpr int function_not_found = 13;

  shared_library library_;
  std::string failure_;
};

class nvml_meter final : public meter {
public:
  nvml_meter(std::shared_ptr<const nvml_library> library, unsigned index, nvml_library::device card)
      : meter({text({"nvml:", index})}), library_(std::move(library)), card_(card) {
    info.gives_watts = !joules().value && watts().value; // cards before Volta have no counter
  }

  [[nodiscard]] reading read() const override {
    return info.gives_watts ? watts() : joules();
  }

private:
  [[nodiscard]] reading joules() const {
    return library_->thousandths<unsigned long long>("nvmlDeviceGetTotalEnergyConsumption", card_);
  }

  [[nodiscard]] reading watts() const {
    return library_->thousandths<unsigned>("nvmlDeviceGetPowerUsage", card_);
  }

  std::shared_ptr<const nvml_library> library_;
  nvml_library::device card_;
};

/// Gives why it found no card, or nothing.
inline std::string open_cards(const std::string& path, std::string_view devices, inventory& found) {
  const auto library = std::make_shared<const nvml_library>(path);
  if (!library->failure().empty()) {
    return library->failure();
  }
  unsigned count = 0;
  if (const int status = library->call("nvmlDeviceGetCount_v2", &count); status != 0) {
    return library->failed("nvmlDeviceGetCount_v2", status);
  }
  bool chosen = false;
  for (unsigned index = 0; index < count; ++index) {
    nvml_library::device card = nullptr;
    const int status = library->call("nvmlDeviceGetHandleByIndex_v2", index, &card);
    char uuid[96] = {};
    const bool named =
        status == 0 && library->call("nvmlDeviceGetUUID", card, uuid, unsigned{sizeof(uuid)}) == 0;
    if (!matches(devices, text({index})) && !(named && matches(devices, uuid))) {
      continue;
    }
    chosen = true;
    if (status == 0) {
      found.meters.push_back(std::make_shared<nvml_meter>(library, index, card));
    } else {
      found.problems.push_back(
          text({"NVML's card ", index, " is left out, as ",
                library->failed("nvmlDeviceGetHandleByIndex_v2", status), "."}));
    }
  }
  return chosen ? "" : text({"none of its ", count, " cards fits ", quoted{devices}});
}

} // namespace detail::energy

/// NVIDIA's cards. The driver's library is loaded at run time, so a program starts without it.
struct nvml_source {
  /// A pattern of UUIDs, or of indices as nvidia-smi shows them, whatever CUDA_VISIBLE_DEVICES is.
  std::string_view devices = "*";
  std::string_view library = "libnvidia-ml.so.1";

  friend void open_meters(const nvml_source& given, detail::energy::inventory& found) {
    const std::string failure =
        detail::energy::open_cards(std::string(given.library), given.devices, found);
    if (!failure.empty()) {
      found.problems.push_back(detail::text({"NVML is not read, as ", failure, "."}));
    }
  }
};

} // namespace tensorvigil
