#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/attention_analysis/gaps.hpp>
#include <tensorvigil/analyze/attention_analysis/layer_book.hpp>
#include <tensorvigil/analyze/attention_analysis/residual.hpp>
#include <tensorvigil/analyze/attention_analysis/sources.hpp>
#include <tensorvigil/analyze/gap_notes.hpp>
#include <tensorvigil/config/debug_config.hpp>
#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/core/grown_to.hpp>
#include <tensorvigil/simd/float_environment.hpp>

namespace tensorvigil {

/// Reads each attention head's weights, and raises a finding for rows that do not sum to 1, weight
/// past a mask, a collapse and growing logits: `tv::on<tv::attention_analysis,
/// tv::act::log_warning>`.
struct attention_analysis {
  static constexpr auto kind = policy_kind::detector;
  static constexpr auto name = "attention_analysis";
  static constexpr auto group = feature_group::attention_analysis;
  static constexpr need intermediate_needs = need::nothing;

  transformer_debug_config config = {};
  std::string_view weights = {}; ///< a pattern of sites that hold weights, beside those it finds
  std::string_view causal = {};  ///< a pattern of the sites where no query may see a later key
  std::string_view residuals = "l_out-*|layer_out-*"; ///< a pattern of the layers' outputs
  std::size_t heads = 0;     ///< for three axes, [batch * heads, queries, keys]; 0 if batch is 1
  std::size_t max_rows = 64; ///< that are read of each head in one probe
  double collapsed_entropy = 0.02;
  double logit_limit = 1000;

  [[nodiscard]] std::string_view problem() const noexcept {
    const auto is_share = [](double value) { return is_finite(value) && value >= 0 && value <= 1; };
    const bool valid = max_rows != 0 && is_share(collapsed_entropy) && is_finite(logit_limit) &&
                       logit_limit > 0 && is_share(config.attention_config.attention_threshold);
    return valid ? ""
                 : "attention_analysis: max_rows and logit_limit must be above 0, and "
                   "collapsed_entropy and attention_threshold from 0 to 1.";
  }

  class state;
};

class attention_analysis::state {
public:
  explicit state(const attention_analysis& settings)
      : config_(settings.config), weights_(settings.weights), causal_(settings.causal),
        residuals_(settings.residuals), heads_(settings.heads), max_rows_(settings.max_rows),
        collapsed_entropy_(settings.collapsed_entropy), logit_limit_(settings.logit_limit) {}

  void configure(const debug_config& given) {
    detail::overlay(config_, given.neural_network_debugging_config);
  }

  /// Says what the masks should be, until the next call.
  void declare(attention_batch batch) {
    const std::scoped_lock lock(mutex_);
    batch_ = std::move(batch);
  }

  /// Safe while probes run.
  [[nodiscard]] attention_result result() const {
    const std::scoped_lock lock(mutex_);
    attention_result out;
    book_.fill(out, config_.attention_config);
    out.residuals.reserve(peaks_.size());
    for (const auto& [id, peak] : peaks_) {
      out.residuals.push_back(peak);
    }
    out.notes = gaps_.sentences();
    detail::attention::note_missing_settings(out, reads_heads(), weight_sites_ != 0);
    if (statistics_only_) {
      detail::attention::blur(out);
    }
    return out;
  }

  void on_resume(const resume_event& event, reporter& /*report*/) {
    const std::scoped_lock lock(mutex_);
    book_.resume(event.run);
  }

  [[nodiscard]] bool wants(const tensor_event& event) {
    if (event.site.role != role::activation || !event.run.sampled || event.stats.count == 0 ||
        !is_floating(event.layout.type)) {
      return false;
    }
    const std::scoped_lock lock(mutex_);
    if (!event.site.tracked()) {
      note("Sites past limits::max_sites were not looked at", event);
      return false;
    }
    source& from = detail::grown_to(sites_, event.site.id).from;
    from = from == source::unknown ? source_by_name(event) : from;
    return from != source::none && (from != source::unknown || event.hints.explainer != nullptr);
  }

  void on_probe(const tensor_event& event, const finding& /*probe*/, incident& now) {
    const detail::ieee_environment environment;
    bool shown = false;
    now.show_call([&](const op_call& call) {
      shown = true;
      inspect(event, call, *now.tensor());
    });
    if (!shown) {
      inspect(event, {}, *now.tensor());
    }
  }

  [[nodiscard]] std::vector<finding> take_findings() {
    return std::exchange(raised_, {});
  }

private:
  enum class source : std::uint8_t { unknown, none, named, softmax, fused, residual };

  struct site_record {
    source from = source::unknown;
    std::uint64_t visits = 0;
  };

  [[nodiscard]] bool reads_heads() const noexcept {
    return config_.enable_layer_analysis && config_.attention_config.max_heads_to_analyze != 0;
  }

  [[nodiscard]] source source_by_name(const tensor_event& event) const noexcept {
    if (!weights_.empty() && matches(weights_, event.site.name)) {
      return reads_heads() ? source::named : source::none;
    }
    if (!residuals_.empty() && matches(residuals_, event.site.name)) {
      return config_.enable_cross_layer_analysis ? source::residual : source::none;
    }
    return reads_heads() ? source::unknown : source::none;
  }

  static source source_by_op(const op_call& call, const axes& shape) noexcept {
    if (detail::ops::family_of(call.type) == detail::ops::family::attention) {
      return source::fused;
    }
    return detail::attention::attends(call, shape) ? source::softmax : source::none;
  }

  void note(std::string_view what, const tensor_event& event) {
    gaps_.add(what, event.site.name);
  }

  void inspect(const tensor_event& event, const op_call& call, const tensor_data& values) {
    std::unique_lock lock(mutex_);
    statistics_only_ = event.run.statistics_only;
    site_record& site = sites_[event.site.id];
    site.from = site.from == source::unknown ? source_by_op(call, event.layout.shape) : site.from;
    if (site.from == source::none) {
      return;
    }
    const bool residual = site.from == source::residual;
    if (site.visits == 0 &&
        (residual ? residual_sites_++ : weight_sites_++) >= config_.max_layers_to_analyze) {
      site.from = source::none;
      note("Layers past max_layers_to_analyze were not read", event);
      return;
    }
    const site_record before = {site.from, site.visits++};
    lock.unlock(); // other threads' probes wait for it
    if (residual) {
      add_residual(event, values);
    } else {
      add_weights(event, call, values, before);
    }
  }

  void add_residual(const tensor_event& event, const tensor_data& values) {
    std::optional<residual_peak> peak = detail::attention::peak_of(event, values);
    const std::scoped_lock lock(mutex_);
    if (!peak) {
      note("Layers' outputs with non-finite values were left out", event);
    } else if (residual_peak& kept = peaks_[event.site.id]; peak->abs_max >= kept.abs_max) {
      kept = std::move(*peak);
    }
  }

  void add_weights(const tensor_event& event, const op_call& call, const tensor_data& values,
                   site_record site) {
    using namespace detail::attention;
    const attention_debug_config& asked = config_.attention_config;
    const quota most{max_rows_, asked.max_heads_to_analyze, heads_, site.visits};
    std::optional<sample> taken;
    if (site.from == source::fused) {
      taken = recompute_weights(call, most);
    } else if (event.layout.shape.size() >= 2) {
      taken = read_weights(values, call, most);
    }
    std::unique_lock lock(mutex_);
    if (!taken) {
      note(site.from == source::fused
               ? "The weights of a fused op could not be recomputed from its inputs"
               : "Weights could not be read as rows of keys",
           event);
      return;
    }
    const attention_batch batch = declared_for(event.site.name, batch_, *taken, gaps_);
    lock.unlock();
    reading seen(*taken, batch, !causal_.empty() && matches(causal_, event.site.name),
                 asked.attention_threshold);
    if (asked.enable_head_analysis) {
      seen.compare_heads(*taken);
    }
    lock.lock();
    // Without the op's attributes, only its sums tell that a softmax ran over the last axis.
    if (site.from == source::softmax && call.attributes.empty() && !book_.has(event.site.id) &&
        std::ranges::any_of(seen.lines, [&](const row_figures& row) {
          return !row.blind && row.sum_error > taken->tolerance;
        })) {
      sites_[event.site.id].from = source::none;
      note("A softmax whose rows do not sum to 1 was taken to run over another axis", event);
      return;
    }
    note_gaps(event, *taken, heads_, gaps_);
    raised_ = book_.enter(event, *taken, seen,
                          {collapsed_entropy_, logit_limit_, asked.enable_head_analysis});
  }

  transformer_debug_config config_;
  std::string weights_;
  std::string causal_;
  std::string residuals_;
  std::size_t heads_;
  std::size_t max_rows_;
  double collapsed_entropy_;
  double logit_limit_;
  std::vector<finding> raised_; // by the latest `on_probe`

  mutable std::mutex mutex_; // for what follows: `wants` may run during another's `on_probe`
  attention_batch batch_;
  std::vector<site_record> sites_;
  std::size_t weight_sites_ = 0;
  std::size_t residual_sites_ = 0;
  detail::attention::layer_book book_;
  std::map<site_id, residual_peak> peaks_;
  detail::gap_notes gaps_;
  bool statistics_only_ = false;
};

} // namespace tensorvigil
