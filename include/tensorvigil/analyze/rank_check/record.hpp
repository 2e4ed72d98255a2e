#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>
#include <vector>

#include <tensorvigil/analyze/rank_check/parts.hpp>
#include <tensorvigil/simd/float_environment.hpp>

namespace tensorvigil {

namespace detail::ranks {

/// The part of a record that is always there.
struct head {
  std::uint32_t replicas = 0; ///< how many follow
  std::uint32_t shards = 0;   ///< and then how many of these
  std::uint32_t ranks = 0;
  std::uint32_t stops = 0;        ///< the ranks on which an action has asked to stop
  std::uint32_t timed = 0;        ///< the ranks that have ever reported a collective of their own
  std::uint32_t fresh_starts = 0; ///< that have resumed, or skipped a step
  std::uint32_t resumes = 0;
  spread<std::uint32_t> terms = {}; ///< a hash of the settings
  spread<std::uint64_t> began = {}; ///< the earliest names the job
  spread<std::uint64_t> step = {};
  first_fault fault = {};
  straggler slow = {};
  pace times = {};

  void merge(const head& other) noexcept {
    ranks += other.ranks;
    stops += other.stops;
    timed += other.timed;
    fresh_starts += other.fresh_starts;
    resumes += other.resumes;
    terms.merge(other.terms);
    began.merge(other.began);
    step.merge(other.step);
    fault.merge(other.fault);
    slow.merge(other.slow);
    times.merge(other.times);
  }
};

/// One rank's word on a check, or that of several.
struct record {
  ranks::head head = {};
  std::vector<replica> replicas = {};
  std::vector<shard> shards = {};

  void merge(const record& other) {
    head.merge(other.head);
    merge_slots(replicas, other.replicas);
    merge_slots(shards, other.shards);
  }

  /// As bytes, with so many slots that every rank's record has the same size.
  void pack(std::uint32_t replica_slots, std::uint32_t shard_slots, std::vector<std::byte>& out) {
    replicas.resize(head.replicas = replica_slots);
    shards.resize(head.shards = shard_slots);
    out.clear();
    for (const auto part : {std::as_bytes(std::span(&head, 1)), std::as_bytes(std::span(replicas)),
                            std::as_bytes(std::span(shards))}) {
      out.insert(out.end(), part.begin(), part.end());
    }
  }

  /// From a merge of what `pack` made.
  void unpack(std::span<const std::byte> bytes) noexcept {
    for (const auto part :
         {std::as_writable_bytes(std::span(&head, 1)), std::as_writable_bytes(std::span(replicas)),
          std::as_writable_bytes(std::span(shards))}) {
      std::ranges::copy(bytes.first(part.size()), part.begin());
      bytes = bytes.subspan(part.size());
    }
  }

private:
  template <class Slot>
  static void merge_slots(std::vector<Slot>& into, const std::vector<Slot>& from) {
    into.resize(std::max(into.size(), from.size()));
    for (std::size_t i = 0; i < from.size(); ++i) {
      into[i].merge(from[i]);
    }
  }
};

/// Merges the parts at the front of two packed records, which need not be aligned, and moves on.
template <class Part>
  requires std::is_trivially_copyable_v<Part>
Part merge_next(std::span<const std::byte>& from, std::span<std::byte>& into) {
  Part theirs;
  Part ours;
  if (from.size() >= sizeof(Part) && into.size() >= sizeof(Part)) {
    std::memcpy(&theirs, from.data(), sizeof(Part));
    std::memcpy(&ours, into.data(), sizeof(Part));
    ours.merge(theirs);
    std::memcpy(into.data(), &ours, sizeof(Part));
    from = from.subspan(sizeof(Part));
    into = into.subspan(sizeof(Part));
  }
  return ours;
}

} // namespace detail::ranks

/// The operation of a `rank_group`'s all-reduce. Records may be merged in any order.
inline void merge_rank_records(std::span<const std::byte> from, std::span<std::byte> into) {
  using namespace detail::ranks;
  const detail::ieee_environment environment;
  const head both = merge_next<head>(from, into);
  for (std::uint32_t slot = 0; slot < both.replicas; ++slot) {
    merge_next<replica>(from, into);
  }
  for (std::uint32_t slot = 0; slot < both.shards; ++slot) {
    merge_next<shard>(from, into);
  }
}

} // namespace tensorvigil
