#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <tensorvigil/analyze/memory_profile/account.hpp>
#include <tensorvigil/analyze/memory_profile/result.hpp>

namespace tensorvigil::detail::memory {

/// The growth of one or more trends, from each one's onset to its top.
struct rates {
  double bytes = 0;
  double first_bytes = 0;
  std::optional<double> per_step = {};
  std::optional<double> per_request = {};

  rates& add(const trend& rising) {
    const auto add_to = [&](std::optional<double>& rate, std::uint64_t moment::* clock) {
      // One request that begins or ends on the way says nothing of requests.
      if (const std::uint64_t rounds = rising.top().when.*clock - rising.onset().when.*clock;
          rounds > 2) {
        rate = rate.value_or(0) + rising.growth() / static_cast<double>(rounds);
      }
    };
    add_to(per_step, &moment::steps);
    add_to(per_request, &moment::requests);
    bytes += rising.growth();
    first_bytes += rising.onset().bytes;
    return *this;
  }

  /// As "3 MiB, 64 KiB a request".
  [[nodiscard]] std::string wording() const {
    const std::optional<double> rate = per_request ? per_request : per_step;
    return rate ? text({size_text(bytes), ", ", size_text(*rate),
                        per_request ? " a request" : " a step"})
                : size_text(bytes);
  }

  /// `all_bytes` is what this growth is a part of.
  void give_evidence(finding& found, double all_bytes) const {
    if (per_step) {
      found.add_evidence("bytes_per_step", *per_step);
    }
    if (per_request) {
      found.add_evidence("bytes_per_request", *per_request);
    }
    found.add_evidence("growth_bytes", bytes);
    found.add_evidence("first_bytes", first_bytes);
    found.add_evidence("share", bytes < all_bytes ? bytes / all_bytes : 1);
  }
};

} // namespace tensorvigil::detail::memory
