#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "report/buckets.hpp"
#include "report/json_stream.hpp"

namespace tensorvigil::tool::page {

/// The least and the greatest value of some steps, and where each was. An average would hide
/// spikes.
struct extremes {
  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();
  std::uint64_t low_step = 0;
  std::uint64_t high_step = 0;

  void merge(const extremes& other) noexcept {
    const bool unset = low > high;
    if (unset || other.low < low) {
      low = other.low;
      low_step = other.low_step;
    }
    if (unset || other.high > high) {
      high = other.high;
      high_step = other.high_step;
    }
  }

  void write(json_stream& out, std::uint64_t start, int digits) const {
    out.number(low, digits).whole(low_step - start).number(high, digits).whole(high_step - start);
  }
};

/// The first and the last of some steps.
struct step_span {
  std::uint64_t first = std::numeric_limits<std::uint64_t>::max();
  std::uint64_t last = 0;

  void merge(const step_span& other) noexcept {
    first = std::min(first, other.first);
    last = std::max(last, other.last);
  }

  void write(json_stream& out, std::uint64_t start, int /*digits*/) const {
    out.whole(first - start).whole(last - start);
  }
};

/// One figure over a run, and the steps at which it was not finite.
class track {
public:
  void add(std::uint64_t step, double low, double high, std::size_t capacity) {
    values_.at(step, capacity).merge({low, high, step, step});
  }

  void add_non_finite(std::uint64_t step, bool expected, std::size_t capacity) {
    (expected ? expected_ : faults_).at(step, capacity).merge({step, step});
  }

  void write(json_stream& out, std::size_t capacity, int digits) {
    const auto member = [&](const char* name, auto& part) {
      if (!part.empty()) {
        part.write(out.key(name), capacity, digits);
      }
    };
    out.open('{');
    member("values", values_);
    member("faults", faults_);
    member("expected", expected_);
    out.close('}');
  }

private:
  buckets<extremes> values_;
  buckets<step_span> faults_;
  buckets<step_span> expected_;
};

} // namespace tensorvigil::tool::page
