#pragma once

#include <string>

#if defined(_WIN32)
#include <windows.h>
#else
#include <dlfcn.h>
#endif

namespace tensorvigil::detail {

/// A library that is loaded at run time, for as long as this lives.
class shared_library {
public:
  shared_library(const shared_library&) = delete;
  shared_library& operator=(const shared_library&) = delete;

#if defined(_WIN32)
  explicit shared_library(const std::string& path) : handle_(::LoadLibraryA(path.c_str())) {
    if (handle_ == nullptr) {
      failure_ = path + ": error " + std::to_string(::GetLastError());
    }
  }

  ~shared_library() {
    if (handle_ != nullptr) {
      ::FreeLibrary(static_cast<HMODULE>(handle_));
    }
  }

  template <class Signature>
  [[nodiscard]] Signature* find(const char* name) const noexcept {
    const FARPROC function = ::GetProcAddress(static_cast<HMODULE>(handle_), name);
    return reinterpret_cast<Signature*>(reinterpret_cast<void (*)()>(function));
  }
#else
  explicit shared_library(const std::string& path)
      : handle_(::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) {
    if (handle_ == nullptr) {
      const char* const reason = ::dlerror();
      failure_ = reason != nullptr ? reason : path;
    }
  }

  ~shared_library() {
    if (handle_ != nullptr) {
      ::dlclose(handle_);
    }
  }

  /// Null if it has no such function. It must be loaded.
  template <class Signature>
  [[nodiscard]] Signature* find(const char* name) const noexcept {
    return reinterpret_cast<Signature*>(::dlsym(handle_, name));
  }
#endif

  /// Empty if it is loaded.
  [[nodiscard]] const std::string& failure() const noexcept {
    return failure_;
  }

private:
  void* handle_;
  std::string failure_;
};

} // namespace tensorvigil::detail
