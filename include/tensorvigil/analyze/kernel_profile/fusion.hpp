#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <tensorvigil/analyze/kernel_profile/time_table.hpp>

namespace tensorvigil::detail::kernels {

/// The runs of chains with the same types and sizes, whichever layer they were in.
struct chain_total {
  std::string ops;
  std::string first;
  std::size_t length = 0;
  time_histogram times;
  double moved = 0;
  double saved = 0;

  /// If all their time went to memory.
  [[nodiscard]] double nanoseconds_saved() const noexcept {
    return moved > 0 ? static_cast<double>(times.count()) * times.median() * saved / moved : 0;
  }
};

using chain_totals = std::map<std::uint64_t, chain_total>;

/// Finds one step's chains of elementwise ops. Fusing saves the reading of each result within a
/// chain, and its writing too unless something else needs it.
class chain_finder {
public:
  /// `op` has details, and is `rows[index]`.
  void add(const op_info& op, const std::vector<row>& rows, std::size_t index) {
    const op_work work = rows[index].work.value_or(op_work{});
    if (work.view) {
      return;
    }
    const op_details& tensors = *op.details;
    const bool fusible = work.elementwise && work.bytes && members_.size() < max_members;
    const bool joins = fusible && continues(op);
    if (joins) {
      results_[last_->id] = links_.size();
      // What was changed in place lives on, unless this op changes it again.
      links_.push_back({chains_.size() - 1, last_->bytes,
                        last_->needed && last_->id != id_of(tensors.outputs[0], op.name)});
    } else {
      drop_single();
    }
    note_reads(op, joins);
    last_.reset();
    if (fusible) {
      extend(op, index, *work.bytes, joins);
    }
  }

  void end_step(const std::vector<row>& rows, chain_totals& totals) {
    drop_single();
    for (const link& each : links_) {
      chains_[each.chain].saved += each.needed ? 0 : each.bytes;
    }
    for (const chain& each : chains_) {
      if (totals.size() < max_totals || totals.contains(each.hash.value())) {
        book(each, rows, totals[each.hash.value()]);
      }
    }
    chains_.clear();
    members_.clear();
    links_.clear();
    results_.clear();
    last_.reset();
  }

private:
  static constexpr std::size_t max_members = std::size_t{1} << 16U;
  static constexpr std::size_t max_totals = 1024;

  struct chain {
    std::size_t first = 0; // among the members
    std::size_t length = 0;
    graphs::signature hash = {};
    std::uint64_t nanoseconds = 0;
    double moved = 0;
    double saved = 0;
  };

  struct link {
    std::size_t chain;
    double bytes;
    bool needed; // outside the chain
  };

  struct result {
    std::uint64_t id;
    std::uint64_t offset;
    axes shape;
    double bytes;
    bool needed;
  };

  static std::uint64_t id_of(const op_tensor& tensor, std::string_view name) noexcept {
    return tensor.storage != 0 ? tensor.storage : graphs::signature().add(name).value();
  }

  static std::uint64_t input_id(const op_info& op, std::size_t i) noexcept {
    return id_of(op.details->inputs[i], i < op.inputs.size() ? op.inputs[i] : "");
  }

  [[nodiscard]] bool continues(const op_info& op) const noexcept {
    for (std::size_t i = 0; last_ && i < op.details->inputs.size(); ++i) {
      if (input_id(op, i) == last_->id && op.details->inputs[i].offset == last_->offset &&
          op.details->outputs[0].layout.shape == last_->shape) {
        return true;
      }
    }
    return false;
  }

  void note_reads(const op_info& op, bool joins) {
    for (std::size_t i = 0; !results_.empty() && i < op.details->inputs.size(); ++i) {
      if (const auto found = results_.find(input_id(op, i)); found != results_.end()) {
        link& read = links_[found->second];
        const bool within = joins && read.chain + 1 == chains_.size();
        chains_[read.chain].saved += within ? read.bytes : 0;
        read.needed = read.needed || !within;
      }
    }
    for (const op_tensor& output : op.details->outputs) {
      results_.erase(id_of(output, op.name)); // that memory now holds something else
    }
  }

  void extend(const op_info& op, std::size_t index, double moved, bool joins) {
    chain& open = joins ? chains_.back() : chains_.emplace_back(chain{members_.size()});
    members_.push_back(index);
    ++open.length;
    open.hash.add(op.type).add(op.device).add(bits_of(moved));
    open.nanoseconds += op.nanoseconds.value_or(0);
    open.moved += moved;
    const op_tensor& made = op.details->outputs[0];
    // A backward pass may read what a forward op saved for it, and no op shows that.
    const bool needed = op.details->records_gradient ||
                        std::ranges::any_of(op.details->inputs, &op_tensor::written);
    last_ = {id_of(made, op.name), made.offset, made.layout.shape,
             static_cast<double>(graphs::bytes_of(made)), needed};
  }

  void drop_single() noexcept {
    if (!chains_.empty() && chains_.back().length == 1) {
      chains_.pop_back();
      members_.pop_back();
    }
  }

  void book(const chain& ran, const std::vector<row>& rows, chain_total& total) const {
    if (total.times.count() == 0) {
      constexpr std::size_t most_named = 12;
      total.length = ran.length;
      total.first = rows[members_[ran.first]].key.name;
      for (std::size_t i = 0; i < std::min(ran.length, most_named); ++i) {
        append(total.ops, {i == 0 ? "" : ", ", rows[members_[ran.first + i]].key.type});
      }
      total.ops += ran.length > most_named ? ", ..." : "";
    }
    total.times.add(ran.nanoseconds);
    total.moved += ran.moved;
    total.saved += ran.saved;
  }

  std::vector<chain> chains_;
  std::vector<std::size_t> members_; // rows
  std::vector<link> links_;
  std::unordered_map<std::uint64_t, std::size_t> results_; // the link of each tensor that lives
  std::optional<result> last_;
};

} // namespace tensorvigil::detail::kernels
