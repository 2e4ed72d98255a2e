#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/diff/name_pattern.hpp>
#include <tensorvigil/analyze/diff/operand.hpp>
#include <tensorvigil/analyze/diff/result.hpp>
#include <tensorvigil/core/pattern.hpp>

namespace tensorvigil::detail::diffing {

/// All the tensors of one name on one side.
struct named_series {
  series tensors = {};
  bool paired = false;

  [[nodiscard]] const entry& first() const noexcept {
    return *tensors.front();
  }
};

struct tensor_pair {
  operand reference = {};
  operand run = {};
  tensor_comparison::match matched_by = tensor_comparison::match::name;
  std::size_t entry = 0; ///< of the mapping, if it made the pair
  /// Its place in the mapping: the block of entries, the layer and the entry.
  std::tuple<std::size_t, name_pattern::numbers, std::size_t> place = {~std::size_t{0}, {}, 0};
};

/// Decides which tensors are compared. The sides and the mapping must outlive it.
class pairing {
public:
  std::vector<named_series> reference; ///< in the order of their first tensors
  std::vector<named_series> run;
  std::vector<tensor_pair> pairs;

  pairing(const side& reference_side, const side& run_side, const std::vector<std::string>& ignore)
      : reference(by_name(reference_side, ignore)), run(by_name(run_side, ignore)) {
    // Request ids are often random. If none is on both sides, requests are paired in order.
    const std::vector<std::string> ours = scopes_of(run_side);
    const std::vector<std::string> theirs = scopes_of(reference_side);
    const std::set<std::string> known(theirs.begin(), theirs.end());
    const auto shared = [&](const std::string& id) { return known.contains(id); };
    if (std::ranges::none_of(ours, shared)) {
      for (std::size_t i = 0; i < std::min(ours.size(), theirs.size()); ++i) {
        scopes_[ours[i]] = theirs[i];
      }
    }
  }

  /// Gives the entries that matched nothing.
  std::vector<std::size_t> pair_by(const tensor_mapping& mapping) {
    std::vector<std::size_t> unused;
    std::size_t block = 0;
    for (std::size_t index = 0; index < mapping.tensors.size(); ++index) {
      const bool repeats = !name_pattern(mapping.tensors[index].run.name).placeholders().empty();
      if (!pair_by(mapping.tensors[index], index, repeats ? block : block + 1)) {
        unused.push_back(index);
      }
      block += repeats ? 0 : 2;
    }
    return unused;
  }

  void pair_by_name() {
    std::map<std::string_view, named_series*> waiting;
    for (named_series& each : reference) {
      waiting[each.first().name] = &each;
    }
    for (named_series& each : run) {
      const auto other = waiting.find(each.first().name);
      if (other != waiting.end() && !other->second->paired && !each.paired) {
        link(*other->second, each, tensor_comparison::match::name);
      }
    }
  }

  /// Gives how many pairs that makes.
  std::size_t link(named_series& theirs, named_series& ours, tensor_comparison::match how,
                   const tensor_mapping::entry* forms = nullptr) {
    const auto zipped =
        zip_operands(operands_of(theirs.tensors, forms != nullptr ? &forms->reference : nullptr),
                     operands_of(ours.tensors, forms != nullptr ? &forms->run : nullptr), scopes_);
    for (const auto& [a, b] : zipped) {
      pairs.push_back({a, b, how});
      theirs.paired = ours.paired = true;
    }
    return zipped.size();
  }

  void sort(diff_result::ordering order) {
    // A side's entries lie in one array, so their addresses are their order.
    std::ranges::sort(pairs, {}, [order](const tensor_pair& pair) {
      const entry* const theirs = &pair.reference.first();
      const entry* const ours = &pair.run.first();
      const bool by_mapping = order == diff_result::ordering::mapping;
      const bool by_run = order == diff_result::ordering::run;
      static const decltype(pair.place) nowhere;
      return std::tuple<std::uint64_t, const decltype(pair.place)&, const entry*, const entry*,
                        std::size_t>(by_mapping ? pair.run.step().value_or(0) : 0,
                                     by_mapping ? pair.place : nowhere, by_run ? ours : theirs,
                                     by_run ? theirs : ours, pair.entry);
    });
  }

private:
  static std::vector<named_series> by_name(const side& from,
                                           const std::vector<std::string>& ignore) {
    std::vector<named_series> out;
    std::map<std::string_view, std::size_t> places;
    for (const entry& each : from.entries) {
      const auto [place, is_new] = places.try_emplace(each.name, out.size());
      out.resize(out.size() + (is_new ? 1 : 0));
      out[place->second].tensors.push_back(&each);
    }
    std::erase_if(out, [&](const named_series& each) {
      return std::ranges::any_of(
          ignore, [&](const std::string& pattern) { return matches(pattern, each.first().name); });
    });
    return out;
  }

  static std::vector<std::string> scopes_of(const side& from) {
    std::vector<std::string> out;
    std::set<std::string_view> seen;
    for (const entry& each : from.entries) {
      if (!each.scope.empty() && seen.insert(each.scope).second) {
        out.push_back(each.scope);
      }
    }
    return out;
  }

  bool pair_by(const tensor_mapping::entry& forms, std::size_t index, std::size_t block) {
    const name_pattern their_pattern(forms.reference.name);
    const name_pattern our_pattern(forms.run.name);
    std::map<name_pattern::numbers, named_series*> waiting;
    for (named_series& each : reference) {
      if (const auto numbers = their_pattern.match(each.first().name)) {
        waiting.emplace(*numbers, &each);
      }
    }
    std::size_t made = 0;
    for (named_series& each : run) {
      const auto numbers = our_pattern.match(each.first().name);
      const auto other = numbers ? waiting.find(*numbers) : waiting.end();
      if (other == waiting.end()) {
        continue;
      }
      decltype(tensor_pair::place) place{block, other->first, index};
      if (other->first.empty()) {
        place = take_over(*other->second, each).value_or(place);
      }
      const std::size_t before = pairs.size();
      made += link(*other->second, each, tensor_comparison::match::mapping, &forms);
      for (std::size_t i = before; i < pairs.size(); ++i) {
        pairs[i].entry = index;
        pairs[i].place = place;
      }
    }
    return made != 0;
  }

  /// Drops the pairs that a pattern made of two names, and gives their place.
  std::optional<decltype(tensor_pair::place)> take_over(const named_series& theirs,
                                                        const named_series& ours) {
    std::optional<decltype(tensor_pair::place)> place;
    std::erase_if(pairs, [&](const tensor_pair& pair) {
      const bool replaced = pair.reference.first().name == theirs.first().name &&
                            pair.run.first().name == ours.first().name &&
                            pair.run.form->name != ours.first().name;
      place = replaced ? pair.place : place;
      return replaced;
    });
    return place;
  }

  std::map<std::string, std::string> scopes_;
};

} // namespace tensorvigil::detail::diffing
