#pragma once

#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/io/trace_reader.hpp>

namespace stress {

/// Compared with, so that a failed assertion prints the error.
inline constexpr std::string_view no_error;

/// What the library's reader finds in a trace.
struct trace_census : tensorvigil::trace_listener {
  std::string error;
  std::size_t warnings = 0;
  std::size_t gaps = 0;
  std::size_t tensors = 0;
  std::vector<std::uint64_t> steps;
  std::set<tensorvigil::finding_id> faults; ///< the findings of non-finite values

  explicit trace_census(const std::string& path) {
    const auto failed = tensorvigil::read_trace(path, *this);
    error = failed ? failed->message() : "";
  }

  void on_warning(const tensorvigil::failure& /*what*/) final {
    ++warnings;
  }
  void on_gap(const tensorvigil::failure& /*what*/) final {
    ++gaps;
  }
  void on_tensor(const tensorvigil::tensor_event& /*event*/) final {
    ++tensors;
  }
  void on_step(const tensorvigil::step_event& event) final {
    steps.push_back(event.run.step);
  }
  void on_finding(const tensorvigil::finding& found) final {
    if (found.kind == "non_finite") {
      faults.insert(found.id);
    }
  }
};

} // namespace stress
