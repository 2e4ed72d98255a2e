#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/core/analysis.hpp>
#include <tensorvigil/core/text.hpp>

namespace tensorvigil {

enum class lint_rule : std::uint8_t {
  log_after_softmax,
  softmax_twice,
  exp_near_overflow,
  near_zero_divisor,
  cast_round_trip,
  accidental_broadcast,
  dropout_in_inference,
  graph_in_inference
};

namespace detail {

inline constexpr std::size_t lint_rule_count = 8;

} // namespace detail

/// The kind of its findings.
constexpr std::string_view name_of(lint_rule rule) noexcept {
  constexpr const char* names[detail::lint_rule_count] = {
      "log_after_softmax", "softmax_twice",        "exp_near_overflow",    "near_zero_divisor",
      "cast_round_trip",   "accidental_broadcast", "dropout_in_inference", "graph_in_inference"};
  return names[static_cast<int>(rule)];
}

/// A place at which a rule was broken.
struct lint_hit {
  lint_rule rule = {};
  finding first = {}; ///< what was seen the first time
  std::uint64_t times = 1;
};

struct lint_result {
  std::uint64_t ops = 0;               ///< of forward passes
  std::vector<lint_hit> hits = {};     ///< the gravest first, and then in the order of the run
  std::vector<std::string> notes = {}; ///< what could not be checked

  /// At how many places.
  [[nodiscard]] std::size_t count(lint_rule rule) const noexcept {
    return static_cast<std::size_t>(std::ranges::count(hits, rule, &lint_hit::rule));
  }

  /// It has no findings, as they were raised while the ops ran.
  [[nodiscard]] analysis to_analysis() const {
    analysis out{.kind = "op_lint",
                 .headline = headline(),
                 .notes = notes,
                 .columns = {"rule", "op", "severity", "times", "first_step", "seen", "next"}};
    out.rows.reserve(hits.size());
    for (const auto& [rule, first, times] : hits) {
      out.rows.push_back({first.kind, first.site, std::string(name_of(first.severity)),
                          static_cast<double>(times), static_cast<double>(first.step),
                          first.message, first.advice});
    }
    return out;
  }

private:
  [[nodiscard]] std::string headline() const {
    if (ops == 0) {
      return "The lint saw no op, so nothing was checked.";
    }
    if (hits.empty()) {
      return detail::text({"No rule was broken in ", ops, ops == 1 ? " op." : " ops."});
    }
    return detail::text({"Rules were broken at ", hits.size(),
                         hits.size() == 1 ? " place" : " places", " in ", ops,
                         ops == 1 ? " op" : " ops", ". The gravest is ", hits[0].first.kind, " at ",
                         detail::quoted{hits[0].first.site}, "."});
  }
};

namespace detail::lint {

using hit_list = std::vector<lint_hit>;

inline lint_hit hit(lint_rule rule, severity level, std::string_view op, std::string_view message,
                    std::string_view advice) {
  return {rule,
          {.kind = std::string(name_of(rule)),
           .severity = level,
           .site = std::string(op),
           .message = std::string(message),
           .advice = std::string(advice)}};
}

} // namespace detail::lint

} // namespace tensorvigil
