#pragma once

#include <csignal>
#include <new>
#include <stdexcept>

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

namespace stress {

/// Runs `work(report)` in a forked process. Both processes see the one `Report`.
template <class Report>
class child_process {
public:
  explicit child_process(const auto& work) {
    void* const page =
        mmap(nullptr, sizeof(Report), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    report_ = page == MAP_FAILED ? nullptr : new (page) Report();
    id_ = report_ == nullptr ? -1 : fork();
    if (id_ < 0) {
      throw std::runtime_error("no process could be started");
    }
    if (id_ == 0) {
      [&]() noexcept { work(*report_); }(); // an exception must not go on into the tests
      _exit(0);
    }
  }

  child_process(const child_process&) = delete;
  child_process& operator=(const child_process&) = delete;

  ~child_process() {
    kill();
    munmap(report_, sizeof(Report));
  }

  [[nodiscard]] const Report& report() const noexcept {
    return *report_;
  }

  [[nodiscard]] bool running() noexcept {
    return !reap(WNOHANG);
  }

  /// Waits, and says whether the work came to its end.
  [[nodiscard]] bool finish() noexcept {
    return reap(0) && status_ == 0;
  }

  /// Says whether it was this that ended the process.
  bool kill() noexcept {
    return running() && ::kill(id_, SIGKILL) == 0 && reap(0) && WIFSIGNALED(status_) &&
           WTERMSIG(status_) == SIGKILL;
  }

private:
  bool reap(int options) noexcept {
    ended_ = ended_ || waitpid(id_, &status_, options) == id_;
    return ended_;
  }

  Report* report_ = nullptr;
  pid_t id_ = -1;
  int status_ = 0;
  bool ended_ = false;
};

} // namespace stress
