#include "report/gradient_norms.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>
#include <utility>

namespace tensorvigil::tool::page {
namespace {

constexpr double not_finite = std::numeric_limits<double>::quiet_NaN();

} // namespace

void gradient_norms::enrol(const site& where) {
  layer_of_site_.push_back(order_.enrol(where));
  if (where.role == role::gradient) {
    layers_.try_emplace(layer_of_site_.back());
  }
}

void gradient_norms::add(const moment& when, site_id id, const tensor_row& row) {
  const bool finite = row.non_finite.value_or(0) == 0;
  if (finite && !row.l2_norm) {
    return;
  }
  if (!finite) { // marked now, since a later micro-batch may replace it
    layers_[layer_of_site_[id]].add_non_finite(*when.step, row.expected,
                                               cells.share(layers_.size()));
    total_.add({.run = when.run, .scope = {}, .step = when.step, .time = {}},
               {.name = {}, .value = not_finite}, row.expected);
  }
  const step_key key = {when.run, when.request, *when.step};
  if (waiting_count_ >= max_waiting) {
    make_room(key);
  }
  split_ = split_ || (summed_early_ && key <= *summed_early_);
  std::vector<probe>& probes = waiting_[key];
  probes.push_back({layer_of_site_[id], id, probes.size(), finite ? *row.l2_norm : not_finite});
  ++waiting_count_;
}

void gradient_norms::end_step(const moment& when) {
  if (auto ended = waiting_.extract({when.run, when.request, when.step.value_or(0)})) {
    sum(ended.key(), ended.mapped());
  }
}

/// Sums the waiting steps. The current one is spared, unless it is the only one.
void gradient_norms::make_room(const step_key& current) {
  auto spared = waiting_.size() > 1 ? waiting_.extract(current) : decltype(waiting_)::node_type{};
  summed_early_ = std::max(summed_early_.value_or(step_key{}), waiting_.rbegin()->first);
  for (auto& [key, probes] : waiting_) {
    sum(key, probes);
  }
  waiting_.clear();
  waiting_.insert(std::move(spared));
}

void gradient_norms::sum(const step_key& key, std::vector<probe>& probes) {
  const auto& [run, request, step] = key;
  waiting_count_ -= probes.size();
  std::ranges::sort(
      probes, {}, [](const probe& each) { return std::tuple(each.layer, each.id, each.arrival); });

  // The norm of the finite part would be a dip just where the gradient blew up, so a NaN spreads.
  double total = 0;
  double norm = 0;
  for (auto each = probes.begin(); each != probes.end(); ++each) {
    const auto next = std::next(each);
    if (next == probes.end() || next->id != each->id) {
      norm = std::hypot(norm, each->norm);
    }
    if (next == probes.end() || next->layer != each->layer) {
      if (!std::isnan(norm)) {
        layers_[each->layer].add(step, norm, norm, cells.share(layers_.size()));
      }
      total = std::hypot(total, std::exchange(norm, 0));
    }
  }
  if (!std::isnan(total)) {
    total_.add({.run = run, .scope = {}, .step = step, .time = {}}, {.name = {}, .value = total});
  }
}

void gradient_norms::write(json_stream& out) {
  for (auto& [key, probes] : std::exchange(waiting_, {})) {
    sum(key, probes);
  }
  std::vector<detail::collecting::layer_order::place> places;
  places.reserve(layers_.size());
  for (const auto& [layer, norms] : layers_) {
    places.push_back(order_.place_of(layer));
  }
  std::ranges::sort(places);

  out.open('{').key("split").flag(split_);
  total_.write(out.key("total"));
  out.key("layers").open('[');
  for (const auto& [rank, layer] : places) {
    out.open('{').key("name").text(order_[layer].name);
    out.key("ordered").flag(order_[layer].rank.has_value());
    layers_[layer].write(out.key("track"), cells.share(layers_.size()), 4);
    out.close('}');
  }
  out.close(']').close('}');
}

} // namespace tensorvigil::tool::page
