#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/energy_profile/result.hpp>

namespace tensorvigil::detail::energy {

struct reading {
  std::optional<double> value = {};
  std::string failure = {}; ///< why there is none, with no full stop
};

/// A counter of joules that comes round to 0.
struct wrapping {
  double joules = 0;
  double max_watts = 0; ///< more than its hardware can draw
};

struct meter_info {
  std::string name = {};
  bool gives_watts = false; ///< or else joules since some time in the past
  energy_basis basis = energy_basis::measured;
  std::optional<wrapping> wraps = {};
};

/// One counter or sensor. A source may have several, such as one for each card.
class meter {
public:
  explicit meter(meter_info described) : info(std::move(described)) {}
  meter(const meter&) = delete;
  meter& operator=(const meter&) = delete;
  virtual ~meter() = default;

  [[nodiscard]] virtual reading read() const = 0;

  meter_info info;
};

/// What the sources have found.
struct inventory {
  std::vector<std::shared_ptr<const meter>> meters;
  std::vector<std::string> problems; ///< a sentence for each thing that cannot be read
};

} // namespace tensorvigil::detail::energy
