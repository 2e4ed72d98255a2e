#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/finding.hpp>

namespace tensorvigil::detail {

/// A bounded record of findings. The earliest say how trouble began, and the latest where it
/// stands, so those in between make room.
class finding_log {
public:
  explicit finding_log(std::size_t capacity) noexcept : capacity_(capacity) {}

  /// Gives the finding its id, and keeps a copy.
  TENSORVIGIL_COLD void add(finding& found) {
    found.id = ++raised_;
    (earliest_.size() < capacity_ - capacity_ / 2 ? earliest_ : latest_).push_back(found);
    if (latest_.size() > capacity_ / 2) {
      latest_.pop_front();
    }
  }

  TENSORVIGIL_COLD void fold(finding_id id, std::string_view site, std::uint64_t step) {
    if (finding* const found = find(id)) {
      ++found->echoes;
      found->last_step = step;
      add_echo_site(*found, site);
    }
  }

  /// Replaces the kept copy of a finding, but for its echoes.
  TENSORVIGIL_COLD void update(finding& found) {
    if (finding* const kept = find(found.id)) {
      found.echoes = kept->echoes;
      found.echo_sites = kept->echo_sites;
      *kept = found;
    }
  }

  /// The kept finding with this id, or null.
  TENSORVIGIL_COLD finding* find(finding_id id) noexcept {
    for (finding& found : id <= earliest_.size() ? earliest_ : latest_) {
      if (found.id == id) {
        return &found;
      }
    }
    return nullptr;
  }

  /// The id of the earliest kept finding that passes a test, or 0.
  template <class Test>
  [[nodiscard]] finding_id first_that(const Test& passes) const {
    for (const std::list<finding>* part : {&earliest_, &latest_}) {
      for (const finding& found : *part) {
        if (passes(found)) {
          return found.id;
        }
      }
    }
    return 0;
  }

  [[nodiscard]] std::vector<finding> kept() const {
    std::vector<finding> all(earliest_.begin(), earliest_.end());
    all.insert(all.end(), latest_.begin(), latest_.end());
    return all;
  }

  [[nodiscard]] std::uint64_t raised() const noexcept {
    return raised_;
  }

private:
  TENSORVIGIL_COLD static void add_echo_site(finding& found, std::string_view site) {
    bool known = site == found.site;
    for (const std::string& name : found.echo_sites) {
      known = known || name == site;
    }
    if (!known && found.echo_sites.size() < finding::max_echo_sites) {
      found.echo_sites.emplace_back(site);
    }
  }

  std::list<finding> earliest_;
  std::list<finding> latest_;
  std::uint64_t raised_ = 0;
  std::size_t capacity_;
};

} // namespace tensorvigil::detail
