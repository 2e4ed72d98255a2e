#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include <tensorvigil/analyze/sanitizer/evidence.hpp>

namespace tensorvigil::detail::sanitizing {

/// Runs a kernel with zeros in every output and all padding, and then with each poison in each of
/// them in turn. A correct kernel gives the same bits every time, whatever the dtype. The memory is
/// put back on destruction.
class trials {
public:
  trials(std::span<operand> operands, const std::function<void()>& kernel)
      : operands_(operands), kernel_(kernel), seen_(no_evidence(operands)), spoiled_(seen_),
        baseline_(operands.size()) {}

  trials(const trials&) = delete;
  trials& operator=(const trials&) = delete;

  ~trials() {
    for (const operand& each : operands_) {
      each.restore_elements();
      each.restore_padding();
    }
  }

  sanitizer_result run() {
    take_baseline();
    repeat_baseline();
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      for (const fill with : {fill::marked, fill::highest, fill::lowest}) {
        if (operands_[i].how == use::output) {
          try_poison(elements_of(i), with);
        }
        if (operands_[i].has_padding()) {
          try_poison(padding_of(i), with);
        }
      }
    }
    if (!repeatable_) {
      result_.reason = "The kernel gave different results for the same memory, so a read of poison "
                       "showed only if it made a NaN or an infinity. Fix its seed and its order of "
                       "summation, and declare what it updates with in_place().";
      for (std::size_t i = 0; i < operands_.size(); ++i) {
        seen_[i].reached_by = spoiled_[i].reached_by;
      }
    }
    conclude(operands_, seen_, result_);
    return result_;
  }

private:
  void run_kernel(std::size_t poisoned, fill with) {
    const auto bits = [&](std::size_t source) {
      return operands_[source / 2].patterns.bits(source == poisoned ? with : fill::zero, source);
    };
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      operands_[i].fill_padding(bits(padding_of(i)));
      if (operands_[i].how == use::output) {
        operands_[i].fill_elements(bits(elements_of(i)));
      } else {
        operands_[i].restore_elements();
      }
    }
    kernel_();
    ++result_.runs;
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      operands_[i].note_strays(bits(padding_of(i)));
      if (operands_[i].how == use::input) {
        seen_[i].note_changes(operands_[i]);
      } else if (operands_[i].how == use::output) {
        const std::uint64_t filled = bits(elements_of(i));
        element_set& unwritten = seen_[i].unwritten;
        operands_[i].read([&](std::size_t position, std::uint64_t now) {
          unwritten[position] = (result_.runs == 1 || unwritten[position]) && now == filled;
        });
      }
    }
  }

  void take_baseline() {
    run_kernel(0, fill::zero);
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      const operand& each = operands_[i];
      if (each.how != use::input) {
        baseline_[i] = each.copy();
        each.read([&](std::size_t, std::uint64_t bits) {
          result_.other_nans += each.patterns.is_nan(bits) ? 1U : 0U;
        });
      }
    }
  }

  void repeat_baseline() {
    run_kernel(0, fill::zero);
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      if (operands_[i].how != use::input && operands_[i].copy() != baseline_[i]) {
        repeatable_ = false;
      }
    }
  }

  /// Gives `visit` the operand and position of each result that is not the baseline's, and whether
  /// it is no longer finite.
  template <class Visitor>
  void for_each_difference(const Visitor& visit) const {
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      const poison& patterns = operands_[i].patterns;
      if (operands_[i].how != use::input) {
        operands_[i].compare(baseline_[i], [&](std::size_t at, auto now, auto before) {
          if (now != before) {
            visit(i, at, patterns.is_non_finite(now) && !patterns.is_non_finite(before));
          }
        });
      }
    }
  }

  void try_poison(std::size_t source, fill with) {
    run_kernel(source, with);
    bool differs = false;
    for_each_difference([&](std::size_t, std::size_t, bool) { differs = true; });
    if (!differs) {
      return;
    }
    // Threads may sum in another order only now and then, so a difference has to come again.
    std::vector<std::vector<std::byte>> first(operands_.size());
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      first[i] = operands_[i].copy();
    }
    repeat_baseline();
    run_kernel(source, with);
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      repeatable_ = repeatable_ && operands_[i].copy() == first[i];
    }
    for_each_difference([&](std::size_t i, std::size_t position, bool spoiled) {
      seen_[i].reach(source, position);
      if (spoiled) {
        spoiled_[i].reach(source, position);
      }
    });
  }

  std::span<operand> operands_;
  const std::function<void()>& kernel_;
  std::vector<evidence> seen_;
  std::vector<evidence> spoiled_; // the part of it that rounding cannot explain
  std::vector<std::vector<std::byte>> baseline_;
  bool repeatable_ = true;
  sanitizer_result result_;
};

} // namespace tensorvigil::detail::sanitizing
