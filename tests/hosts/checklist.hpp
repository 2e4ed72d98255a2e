#pragma once

#include <cstdio>
#include <string>
#include <string_view>

#include <tensorvigil/core/log_sink.hpp>
#include <tensorvigil/core/snapshot.hpp>

// These programs do without Catch2, which would have to be built for each target.
namespace hosts {

/// Compares what was found with what is due, and prints each difference.
class checklist {
public:
  void same(std::string_view what, std::string_view found, std::string_view due) {
    ++made_;
    if (found != due) {
      ++failed_;
      std::printf("FAILED: %s\n  found: %s\n  due:   %s\n", std::string(what).c_str(),
                  std::string(found).c_str(), std::string(due).c_str());
      std::fflush(stdout); // a fork may follow
    }
  }

  void holds(std::string_view what, bool truth) {
    same(what, truth ? "true" : "false", "true");
  }

  [[nodiscard]] bool passed() const noexcept {
    return made_ > 0 && failed_ == 0;
  }

  /// Prints the count, and gives the exit status.
  [[nodiscard]] int conclude() const {
    std::printf("%d of %d checks passed\n", made_ - failed_, made_);
    return passed() ? 0 : 1;
  }

private:
  int made_ = 0;
  int failed_ = 0;
};

inline tensorvigil::log_sink no_log() {
  return tensorvigil::log_sink([](tensorvigil::severity, std::string_view) {});
}

/// As in "non_finite fc1 3;", with the step last.
inline std::string findings_of(const tensorvigil::run_snapshot& run) {
  std::string all;
  for (const tensorvigil::finding& found : run.findings) {
    all.append(found.kind).append(" ").append(found.site).append(" ");
    all.append(std::to_string(found.step)).append(";");
  }
  return all;
}

} // namespace hosts
