#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/architecture_analysis/examine.hpp>
#include <tensorvigil/analyze/architecture_analysis/field_tracker.hpp>
#include <tensorvigil/config/debug_config.hpp>
#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/core/grown_to.hpp>

namespace tensorvigil {

/// Describes a model from its parameter probes, and its receptive field from its ops. For files,
/// see checkpoint_architecture.hpp. Identical units are listed but not raised, which is left to
/// `detect::duplicate_units`: only training shows whether they stay so.
struct architecture_analysis {
  static constexpr auto kind = policy_kind::detector; // as no collector may read values
  static constexpr auto name = "architecture_analysis";
  static constexpr auto group = feature_group::architecture_analysis;
  static constexpr bool op_details = true;
  static constexpr need needs = need::nothing;

  architecture_analysis_config config = {};
  /// Along the longest path, from the input on. If it is given, the ops are not followed.
  std::span<const sliding_window> windows = {};

  [[nodiscard]] std::string_view problem() const noexcept {
    return detail::structure::objection_to(config);
  }

  class state;
};

class architecture_analysis::state {
  using member = detail::structure::member;

public:
  explicit state(const architecture_analysis& settings)
      : config_(settings.config), windows_(settings.windows.begin(), settings.windows.end()) {
    for (sliding_window& window : windows_) {
      window_names_.emplace_back(std::exchange(window.name, {}));
    }
  }

  void configure(const debug_config& given) noexcept {
    detail::overlay(config_, given.architecture_analysis_config);
  }

  /// Safe while probes run.
  [[nodiscard]] architecture_result result() const {
    namespace structure = detail::structure;
    const std::scoped_lock lock(mutex_);
    structure::field_survey survey = tracker_.survey;
    if (!windows_.empty()) {
      survey = structure::follow_chain(windows_, config_.max_receptive_field_depth);
      for (receptive_field& field : survey.fields) {
        field.layer = window_names_[field.depth - 1];
      }
    }
    architecture_result out = structure::examine(
        members_, config_, survey,
        "The receptive field is not known, as no convolution was seen among the ops. Give the "
        "layers in `windows`.");
    if (untracked_) {
      out.notes.emplace_back("Some parameters are left out, as there were more than max_sites.");
    }
    return out;
  }

  void on_tensor(const tensor_event& event, reporter& /*report*/) {
    if (event.site.role == role::parameter) {
      const std::scoped_lock lock(mutex_);
      enrol(event);
    }
  }

  void on_op(const op_event& event, reporter& /*report*/) {
    if (config_.enable_receptive_field_calculation && windows_.empty() && !settled_) {
      const std::scoped_lock lock(mutex_);
      tracker_.on_op(event.op, config_.max_receptive_field_depth);
    }
  }

  /// One step that had windows is enough.
  void on_step(const step_event& /*event*/, reporter& /*report*/) {
    const std::scoped_lock lock(mutex_);
    tracker_.end_step();
    settled_ = !tracker_.survey.fields.empty();
  }

  /// A parameter changes slowly, so it is read at first and then ever more rarely.
  [[nodiscard]] bool wants(const tensor_event& event) {
    if (event.site.role != role::parameter) {
      return false;
    }
    const std::scoped_lock lock(mutex_);
    slot* const own = enrol(event);
    if (own == nullptr || (own->visits != 0 && !event.run.sampled)) {
      return false;
    }
    ++own->visits;
    return own->visits == 1 || (members_[*own->index].compared && std::has_single_bit(own->visits));
  }

  void on_probe(const tensor_event& event, const finding& /*probe*/, incident& now) {
    std::unique_lock lock(mutex_);
    const slot* const own = enrol(event);
    if (own == nullptr || now.tensor() == nullptr) {
      return;
    }
    const std::size_t index = *own->index;
    const bool first = own->visits == 1;
    const bool compare_units = members_[index].compared;
    lock.unlock();
    const auto content = detail::structure::read_content(*now.tensor(), compare_units);
    const std::uintptr_t address = first ? address_of(*now.tensor()) : 0;
    lock.lock();
    member& each = members_[index];
    each.content = content;
    if (first && content && each.is_distinctive()) {
      // An address alone may be that of a buffer which serves one copy after another.
      const auto [owner, is_new] = owners_.try_emplace(
          {address, address != 0 ? content->unordered_hash : content->hash}, index);
      if (!is_new && members_[owner->second].count == each.count) {
        each.tie = {each.name, members_[owner->second].name, each.count, address != 0};
      }
    }
  }

  [[nodiscard]] static std::vector<finding> take_findings() {
    return {};
  }

private:
  struct slot {
    std::optional<std::size_t> index; // among the members
    std::uint64_t visits = 0;
  };

  /// 0 unless the tensor lies whole in host memory.
  static std::uintptr_t address_of(const tensor_data& tensor) {
    std::uintptr_t out = 0;
    if (tensor.device().empty()) {
      tensor.for_each_block([&](const view& block) {
        const bool whole = block.size() == detail::outline_of(tensor).size();
        out = whole ? reinterpret_cast<std::uintptr_t>(block.data()) : 0;
      });
    }
    return out;
  }

  /// Null for a site that is not tracked.
  slot* enrol(const tensor_event& event) {
    if (!event.site.tracked()) {
      untracked_ = true;
      return nullptr;
    }
    slot& own = detail::grown_to(slots_, event.site.id);
    if (!own.index) {
      own.index = members_.size();
      member& added =
          members_.emplace_back(member{std::string(event.site.name), event.layout.shape});
      added.compared = config_.enable_symmetry_detection && added.is_weight() &&
                       detail::structure::is_among(config_.sampling_rate, weights_++);
    }
    member& each = members_[*own.index];
    each.shape = event.layout.shape;
    each.type = name_of(event.layout.type);
    each.count = view(this, event.layout.type, each.shape).size();
    each.bytes = each.count * size_of(event.layout.type);
    each.frozen = !event.hints.trainable.value_or(true);
    return &own;
  }

  mutable std::mutex mutex_; // `result` and `on_probe` run outside the pipeline's lock
  architecture_analysis_config config_;
  std::vector<sliding_window> windows_;
  std::vector<std::string> window_names_;
  std::vector<slot> slots_; // by site
  std::vector<member> members_;
  std::map<std::pair<std::uintptr_t, std::uint64_t>, std::size_t> owners_; // by address and hash
  detail::structure::field_tracker tracker_;
  std::size_t weights_ = 0;
  bool settled_ = false;
  bool untracked_ = false;
};

} // namespace tensorvigil
