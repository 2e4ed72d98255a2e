#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/attention_analysis/judge.hpp>

namespace tensorvigil::detail::attention {

/// Keeps each layer's heads, and turns their faults into one finding for each cause.
class layer_book {
public:
  [[nodiscard]] std::size_t size() const noexcept {
    return layers_.size();
  }

  [[nodiscard]] bool has(site_id site) const {
    return layers_.contains(site);
  }

  std::vector<finding> enter(const tensor_event& event, const sample& taken, const reading& seen,
                             const thresholds& most) {
    layer& kept = layers_[event.site.id];
    if (kept.heads.size() != taken.heads) {
      kept = {std::string(event.site.name), std::vector<head_tally>(taken.heads)};
    }
    kept.pairs.resize(seen.pairs.size());
    for (std::size_t i = 0; i < seen.pairs.size(); ++i) {
      kept.pairs[i].bits += seen.pairs[i].bits;
      kept.pairs[i].rows += seen.pairs[i].rows;
    }
    for (const row_figures& row : seen.lines) {
      kept.entropy.add(row);
    }
    // A few heads may all be sharp and sound, but not a whole layer of them.
    const auto whole = taken.heads >= 4 ? kept.entropy.take(taken.heads) : std::nullopt;
    std::map<attention_fault, std::vector<finding>> by_fault;
    for (std::size_t head = 0; head < taken.heads; ++head) {
      head_tally& tally = kept.heads[head];
      for (std::size_t row = 0; row < taken.rows.size(); ++row) {
        tally.add(seen.lines[taken.line(head, row)], taken, event.run.step);
      }
      if (std::optional<charge> made = judge(event, taken, seen, head)(tally, whole, most)) {
        tally.counts.fault = tally.counts.fault.value_or(made->fault);
        by_fault[made->fault].push_back(std::move(made->found));
      }
    }
    std::vector<finding> raised;
    for (auto& [fault, heads] : by_fault) {
      if (is_news(fault, kept, event.run)) {
        finding& first = raised.emplace_back(std::move(heads.front()));
        append(first.message, {" Heads with this fault: ", heads.size(), " of ", taken.heads, "."});
        first.add_evidence("heads_at_fault", static_cast<double>(heads.size()));
      }
    }
    return raised;
  }

  /// A fault that is still there is raised again.
  void resume(const run_state& run) {
    std::erase_if(episodes_, [&](const auto& each) { return each.first.first == run.request; });
  }

  void fill(attention_result& out, const attention_debug_config& config) const {
    out.layers = layers_.size();
    for (const auto& [id, kept] : layers_) {
      for (std::size_t head = 0; head < kept.heads.size(); ++head) {
        attention_head& figures = out.heads.emplace_back(kept.heads[head].figures(config));
        figures.site = kept.site;
        figures.head = head;
        find_nearest(kept, figures);
      }
    }
  }

private:
  struct layer {
    std::string site;
    std::vector<head_tally> heads;
    std::vector<reading::pair_sum> pairs = {};
    entropy_window entropy = {};
    unsigned causes = 0; ///< a bit for each that it has shown
  };

  struct episode {
    std::uint64_t began;
    std::uint64_t last;
  };

  static constexpr std::uint64_t steps_apart = 100;
  static constexpr std::size_t max_episodes = 1024;

  /// One wrong mask reaches every layer, and growing logits end in a collapse. So a fault is news
  /// only after a calm, or in a layer that joins long after the first.
  bool is_news(attention_fault fault, layer& kept, const run_state& run) {
    const attention_fault cause = std::min(fault, attention_fault::collapse);
    const unsigned bit = 1U << static_cast<unsigned>(cause);
    const bool joins = (std::exchange(kept.causes, kept.causes | bit) & bit) == 0;
    // A head's history is of all requests, but a wrong row is its own request's.
    const std::pair key(cause == attention_fault::collapse ? 0 : run.request, cause);
    if (episodes_.size() >= max_episodes && !episodes_.contains(key)) {
      episodes_.erase(episodes_.lower_bound({1, attention_fault{}})); // the oldest request's
    }
    const auto [found, fresh] = episodes_.try_emplace(key, episode{run.step, run.step});
    episode& open = found->second;
    // A head may take any number of steps to fill its next window, so its calm means nothing.
    const bool returns = cause != attention_fault::collapse && run.step > open.last + steps_apart;
    const bool news = fresh || returns || (joins && run.step > open.began + steps_apart);
    open = {news ? run.step : open.began, std::max(open.last, run.step)};
    return news;
  }

  static void find_nearest(const layer& kept, attention_head& out) {
    const std::size_t heads = kept.heads.size();
    for (std::size_t other = 0; other < heads && !kept.pairs.empty(); ++other) {
      const auto [bits, rows] =
          kept.pairs[std::min(other, out.head) * heads + std::max(other, out.head)];
      if (rows != 0 && (!out.divergence || bits / rows < *out.divergence)) {
        out.divergence = bits / rows;
        out.nearest_head = other;
      }
    }
  }

  std::map<site_id, layer> layers_;
  std::map<std::pair<std::uint64_t, attention_fault>, episode> episodes_; // by request and cause
};

} // namespace tensorvigil::detail::attention
