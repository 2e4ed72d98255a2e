#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/op_lint/result.hpp>
#include <tensorvigil/config/ai_analysis_config.hpp>
#include <tensorvigil/core/event.hpp>
#include <tensorvigil/core/pattern.hpp>

namespace tensorvigil::detail::lint {

constexpr bool is_enabled(lint_rule rule, const ai_analysis_config& config) noexcept {
  switch (rule) {
  case lint_rule::log_after_softmax:
  case lint_rule::exp_near_overflow:
  case lint_rule::near_zero_divisor:
    return config.enable_vulnerability_detection;
  case lint_rule::cast_round_trip:
  case lint_rule::graph_in_inference:
    return config.enable_optimization_suggestions;
  default:
    return config.enable_pattern_recognition;
  }
}

/// Keeps each place at which a rule was broken, and says which deserve a finding.
class hit_book {
public:
  hit_book(const ai_analysis_config& given, std::string_view rules, std::string_view ignored)
      : config(given), rules_(rules), ignored_(ignored) {}

  ai_analysis_config config;

  [[nodiscard]] bool applies(lint_rule rule) const noexcept {
    return is_enabled(rule, config) && matches(rules_, name_of(rule));
  }

  /// Gives the findings among them that are new.
  std::vector<finding> enter(hit_list hits, const run_state& run) {
    std::vector<finding> fresh;
    for (lint_hit& each : hits) {
      each.first.scope = run.scope;
      each.first.phase = run.phase;
      each.first.step = run.step;
      if (applies(each.rule) && (ignored_.empty() || !matches(ignored_, each.first.site)) &&
          is_news(each)) {
        fresh.push_back(each.first);
      }
    }
    return fresh;
  }

  void fill(lint_result& out) const {
    for (const severity level : {severity::high, severity::medium, severity::low}) {
      for (const lint_hit& each : hits_) {
        if (each.first.severity == level) {
          out.hits.push_back(each);
        }
      }
    }
    if (left_out_ != 0) {
      out.notes.push_back(text({"The table is full, and leaves out ", left_out_, " later hits."}));
    }
    add_settings(out.notes);
  }

private:
  static constexpr std::size_t max_places = 256; // for each rule

  bool is_news(const lint_hit& seen) {
    auto& places = places_[static_cast<std::size_t>(seen.rule)];
    if (const auto known = places.find(seen.first.site); known != places.end()) {
      ++hits_[known->second].times;
      return false;
    }
    if (places.size() == max_places) {
      ++left_out_;
      return false;
    }
    places.emplace(seen.first.site, hits_.size());
    hits_.push_back(seen);
    // One missing eval() leaves every dropout on.
    return seen.rule != lint_rule::dropout_in_inference || places.size() == 1;
  }

  void add_settings(std::vector<std::string>& notes) const {
    std::string off;
    for (std::size_t i = 0; i < lint_rule_count; ++i) {
      if (const auto rule = static_cast<lint_rule>(i); !applies(rule)) {
        append(off, {off.empty() ? "" : ", ", name_of(rule)});
      }
    }
    if (!off.empty()) {
      notes.push_back(text({"These rules are off: ", off, "."}));
    }
    const auto idle = [&](auto ai_analysis_config::* field, const char* key, const char* reason) {
      if (config.*field != ai_analysis_config{}.*field) {
        notes.push_back(text({key, " has no effect: ", reason}));
      }
    };
    idle(&ai_analysis_config::enable_performance_prediction, "enable_performance_prediction",
         "the lint predicts no speed.");
    idle(&ai_analysis_config::confidence_threshold, "confidence_threshold",
         "a rule is broken or not, with no measured confidence.");
    idle(&ai_analysis_config::enable_caching, "enable_caching", "each run is checked afresh.");
    idle(&ai_analysis_config::cache_expiration_hours, "cache_expiration_hours",
         "each run is checked afresh.");
  }

  std::string rules_;
  std::string ignored_;
  hit_list hits_;
  std::map<std::string, std::size_t> places_[lint_rule_count]; // positions in `hits_`
  std::uint64_t left_out_ = 0;
};

} // namespace tensorvigil::detail::lint
