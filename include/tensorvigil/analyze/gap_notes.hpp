#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/core/text.hpp>

namespace tensorvigil::detail {

/// What an analysis left out, each with the first site at which it did.
class gap_notes {
public:
  /// `what` is a literal, and begins a sentence.
  void add(std::string_view what, std::string_view site) {
    first_sites_.try_emplace(what, site);
  }

  [[nodiscard]] std::vector<std::string> sentences() const {
    std::vector<std::string> out;
    out.reserve(first_sites_.size());
    for (const auto& [what, site] : first_sites_) {
      out.push_back(text({what, ", first at ", quoted{site}, "."}));
    }
    return out;
  }

private:
  std::map<std::string_view, std::string> first_sites_;
};

} // namespace tensorvigil::detail
