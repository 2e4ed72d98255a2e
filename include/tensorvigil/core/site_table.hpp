#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/site.hpp>
#include <tensorvigil/core/view.hpp>

namespace tensorvigil {

/// What a pipeline knows of one site.
struct site_record {
  std::string name = {};
  tensorvigil::role role = tensorvigil::role::activation;
  std::uint64_t probes = 0;
  std::uint64_t skipped = 0; ///< probes whose tensor could not be read, and so was not checked
  view_error skip_reason = view_error::none;
  bool channels_refused = false; ///< the hinted channel axis was missing or too long
  std::uint64_t spoiled_by = 0;  ///< the id of the latest finding whose non-finite values it held
};

namespace detail {

/// Numbers the sites. A model visits them in the same order every time, so each site remembers the
/// one that followed it, and a lookup is usually one comparison of names.
class site_table {
public:
  explicit site_table(std::size_t capacity) noexcept {
    set_capacity(capacity);
  }

  void set_capacity(std::size_t capacity) noexcept {
    capacity_ = capacity < untracked ? capacity : untracked;
  }

  /// Counts a probe. `previous` is the caller's last site, and becomes this one.
  TENSORVIGIL_INLINE site visit(std::string_view name, role which, site_id& previous) {
    site_id id = previous == untracked ? untracked : successors_[previous];
    if (id == untracked || records_[id].role != which || records_[id].name != name) [[unlikely]] {
      id = find_or_add(name, which, previous);
    }
    ++(id == untracked ? overflow_ : records_[id]).probes;
    previous = id;
    return {name, which, id};
  }

  /// All untracked sites share one record.
  site_record& operator[](site_id id) noexcept {
    return id == untracked ? overflow_ : records_[id];
  }

  [[nodiscard]] const std::vector<site_record>& tracked() const noexcept {
    return records_;
  }
  [[nodiscard]] const site_record& overflow() const noexcept {
    return overflow_;
  }

  /// Looks a site up without counting a probe.
  TENSORVIGIL_NOINLINE site_id find_or_add(std::string_view name, role which, site_id previous) {
    std::size_t low = 0;
    std::size_t high = sorted_.size();
    site_id id = untracked;
    while (low < high && id == untracked) {
      const std::size_t middle = low + (high - low) / 2;
      const site_record& record = records_[sorted_[middle]];
      const int order = record.role == which
                            ? std::string_view(record.name).compare(name)
                            : static_cast<int>(record.role) - static_cast<int>(which);
      id = order == 0 ? sorted_[middle] : untracked;
      (order < 0 ? low : high) = order < 0 ? middle + 1 : middle;
    }
    if (id == untracked && records_.size() < capacity_) {
      id = add(name, which, low);
    }
    if (previous != untracked) {
      successors_[previous] = id;
    }
    return id;
  }

private:
  TENSORVIGIL_COLD site_id add(std::string_view name, role which, std::size_t rank) {
    const auto id = static_cast<site_id>(records_.size());
    successors_.push_back(untracked);
    records_.push_back({std::string(name), which});
    sorted_.insert(sorted_.begin() + static_cast<std::ptrdiff_t>(rank), id);
    return id;
  }

  std::vector<site_record> records_;
  std::vector<site_id> successors_;
  std::vector<site_id> sorted_; // by role, then name
  site_record overflow_;
  std::size_t capacity_ = 0;
};

} // namespace detail

} // namespace tensorvigil
