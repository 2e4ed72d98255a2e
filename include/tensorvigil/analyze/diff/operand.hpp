#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/diff/side.hpp>
#include <tensorvigil/io/tensor_mapping.hpp>

// From all the tensors of a name to those that are compared with each other.
namespace tensorvigil::detail::diffing {

/// The tensors of one name, in order.
using series = std::vector<const entry*>;

/// One side of a comparison.
struct operand {
  series pieces = {}; ///< several, if they are joined
  const tensor_mapping::side* form = nullptr;
  std::size_t occurrence = 0;

  [[nodiscard]] const entry& first() const noexcept {
    return *pieces.front();
  }
  [[nodiscard]] std::optional<std::uint64_t> step() const noexcept {
    return form != nullptr && (form->join || form->step) ? std::nullopt : first().step;
  }
};

inline std::vector<operand> operands_of(const series& all, const tensor_mapping::side* form) {
  static const tensor_mapping::side plain;
  const tensor_mapping::side& wanted = form != nullptr ? *form : plain;
  const auto moment = [](const entry& each) {
    return std::tuple(each.role, std::string_view(each.scope), each.step);
  };
  using moment_key = decltype(moment(*all.front()));
  std::map<moment_key, std::int64_t> totals;
  for (const entry* each : all) {
    ++totals[moment(*each)];
  }

  std::vector<operand> out;
  std::map<moment_key, std::int64_t> seen;
  std::map<std::tuple<std::optional<role>, std::string_view, std::size_t>, std::size_t> joins;
  for (const entry* each : all) {
    const std::int64_t nth = seen[moment(*each)]++;
    const bool chosen = !wanted.occurrence || wanted.occurrence == nth ||
                        wanted.occurrence == nth - totals[moment(*each)];
    if (!chosen || (wanted.role && each->role && wanted.role != each->role) ||
        (wanted.step && each->step && wanted.step != each->step)) {
      continue;
    }
    const auto occurrence = static_cast<std::size_t>(wanted.occurrence ? 0 : nth);
    std::size_t place = out.size();
    if (wanted.join) {
      place = joins.try_emplace({each->role, each->scope, occurrence}, place).first->second;
    }
    if (place == out.size()) {
      out.push_back({.form = form, .occurrence = occurrence});
    }
    out[place].pieces.push_back(each);
  }
  return out;
}

/// Where a name has several roles and the other side knows none, the one that it most likely saved.
inline std::optional<role> likeliest_role(const std::vector<operand>& operands) {
  for (const role wanted : {role::activation, role::parameter, role::gradient}) {
    if (std::ranges::any_of(operands, [&](const operand& o) { return o.first().role == wanted; })) {
      return wanted;
    }
  }
  return std::nullopt;
}

/// Pairs those of one role, request, step and occurrence. A side without steps or requests meets
/// the other's first. `scopes` has the reference's names for the run's requests, where they differ.
inline std::vector<std::pair<operand, operand>>
zip_operands(const std::vector<operand>& reference, const std::vector<operand>& run,
             const std::map<std::string, std::string>& scopes) {
  if (reference.empty() || run.empty()) {
    return {};
  }
  const std::optional<role> usual_role = std::max(likeliest_role(reference), likeliest_role(run));
  const std::optional<std::uint64_t> first_step =
      std::max(reference.front().step(), run.front().step());
  const std::string& their_scope = reference.front().first().scope;
  const std::string& our_scope = run.front().first().scope;
  std::string_view first_scope;
  if (their_scope.empty() || our_scope.empty()) {
    first_scope = std::max(their_scope, our_scope);
  }
  const auto key = [&](const operand& each, std::string_view scope) {
    const std::optional<role> own = each.first().role;
    return std::tuple(own ? own : usual_role, scope.empty() ? first_scope : scope,
                      each.step() ? each.step() : first_step, each.occurrence);
  };
  std::map<decltype(key(run.front(), "")), const operand*> partners;
  for (const operand& each : reference) {
    partners.emplace(key(each, each.first().scope), &each);
  }
  std::vector<std::pair<operand, operand>> out;
  for (const operand& each : run) {
    const auto renamed = scopes.find(each.first().scope);
    const auto partner =
        partners.find(key(each, renamed == scopes.end() ? each.first().scope : renamed->second));
    if (partner != partners.end()) {
      out.emplace_back(*partner->second, each);
    }
  }
  return out;
}

} // namespace tensorvigil::detail::diffing
