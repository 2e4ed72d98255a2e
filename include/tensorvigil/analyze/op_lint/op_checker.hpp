#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/op_lint/broadcast_rule.hpp>
#include <tensorvigil/analyze/op_lint/chain_rules.hpp>
#include <tensorvigil/analyze/op_lint/inference_rules.hpp>
#include <tensorvigil/core/event.hpp>
#include <tensorvigil/core/name_table.hpp>

namespace tensorvigil::detail::lint {

/// What is kept under an op's name.
struct op_record {
  std::string type = {};
  op_class what = op_class::other;
  bool announced = false; ///< by an op event, so that its probe is not another op
  std::uint64_t visits = 0;
  std::optional<probability_range> range = {}; ///< if it was read at the latest visit
};

/// Applies the rules that need no values to each run's or request's ops, in their order.
class op_checker {
public:
  /// Notes that an op has run. Null if there is no room for its name.
  op_record* visit(std::string_view name, std::string_view type) {
    op_record* const record = records_.find_or_add(name);
    if (record == nullptr) {
      ++nameless_;
      return nullptr;
    }
    if (record->type != type) {
      record->type = type;
      record->what = class_of(type);
    }
    ++record->visits;
    record->range.reset();
    return record;
  }

  [[nodiscard]] op_record* find(std::string_view name) noexcept {
    return records_.find(name);
  }

  /// Whether it is an op's further output, "x:1", or its bad input, "x.input", as LibTorch has
  /// them.
  [[nodiscard]] bool is_part_of_an_op(std::string_view site) noexcept {
    const op_record* const whole =
        find(site.substr(0, site.rfind(site.ends_with(".input") ? '.' : ':')));
    return whole != nullptr && whole->announced;
  }

  [[nodiscard]] hit_list check(const seen_op& op, const run_state& run, bool deep) {
    ++ops_;
    without_layouts_ += op.detailed ? 0 : 1;
    stream& own = stream_of(run);
    hit_list hits;
    const auto add = [&](std::optional<lint_hit> found) {
      if (found) {
        hits.push_back(std::move(*found));
      }
    };
    const ancestry* past = op.inputs.empty() ? nullptr : own.values.find(op.inputs.front());
    if (past != nullptr && !past->softmax.empty()) {
      const op_record* const maker = find(past->softmax);
      add(misused_softmax(op, past->softmax, maker != nullptr ? maker->range : std::nullopt));
    }
    const operand* const source = source_of(op);
    past = source != nullptr ? own.values.find(*source) : nullptr;
    if (past != nullptr) {
      add(cast_round_trip(op, *source, *past));
    }
    add(own.broadcasts.check(op, own.values));
    own.inference.check(op, run.phase, hits);
    own.values.follow(op, deep);
    return hits;
  }

  void note_learning(const run_state& run) {
    stream_of(run).inference.note_learning();
  }

  [[nodiscard]] hit_list end_step(const run_state& run) {
    stream& own = stream_of(run);
    hit_list hits;
    own.inference.end_step(run.phase, hits);
    own.values.clear();
    own.broadcasts = {};
    return hits;
  }

  void fill(lint_result& out) const {
    out.ops = ops_;
    if (ops_ == 0) {
      out.notes.emplace_back("Attach an engine so that it reports every op, or use debug.op or "
                             "tv::made_by.");
    }
    if (without_layouts_ != 0) {
      out.notes.push_back(text({"Casts and broadcasts were not checked in ", without_layouts_,
                                " of the ops, which came without op_details. With ggml or ONNX "
                                "Runtime, watch every node."}));
    }
    if (nameless_ != 0) {
      out.notes.push_back(text({nameless_, " ops were not checked, as ", records_.capacity,
                                " other names came before theirs."}));
    }
  }

private:
  struct stream {
    lineage values;
    broadcast_rule broadcasts;
    inference_rules inference;
  };

  /// A detector is not told when a request ends, so the oldest gives way.
  static constexpr std::size_t max_requests = 64;

  stream& stream_of(const run_state& run) {
    if (run.request == 0) {
      return own_;
    }
    if (requests_.size() == max_requests && !requests_.contains(run.request)) {
      requests_.erase(requests_.begin());
    }
    return requests_[run.request];
  }

  name_table<op_record> records_;
  stream own_;
  std::map<std::uint64_t, stream> requests_;
  std::uint64_t ops_ = 0;
  std::uint64_t without_layouts_ = 0;
  std::uint64_t nameless_ = 0;
};

} // namespace tensorvigil::detail::lint
