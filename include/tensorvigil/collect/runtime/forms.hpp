#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/collect/runtime/summary.hpp>
#include <tensorvigil/core/text.hpp>
#include <tensorvigil/io/candle_graph/records.hpp>

namespace tensorvigil::detail::auditing {

/// How many values or ids a conflict lists.
inline constexpr std::size_t max_listed = 8;

/// The attributes that one tensor was seen with.
class tensor_forms {
public:
  void add(const candle::tensor_record& record) {
    note(dtypes_, record.dtype);
    note(devices_, record.device);
    note(layouts_, record.contiguous ? "contiguous" : "strided");
    note(requires_grad_, record.requires_grad ? "true" : "false");
    varying_.merge(record.varying_axes);
    const auto same = [&](const shape& known) { return agree(known, record.shape); };
    if (shapes_.size() < max_listed && std::ranges::none_of(shapes_, same)) {
      shapes_.emplace_back(record.shape.begin(), record.shape.end());
    }
  }

  void report(const std::string& id, std::vector<runtime::tensor_conflict>& out) const {
    std::set<std::string> shapes; // those that were kept before an axis was marked may now agree
    for (const shape& each : shapes_) {
      shapes.insert(spelt(each));
    }
    const auto compare = [&](runtime::conflict_kind kind, const auto& values) {
      if (values.size() > 1) {
        out.push_back({id, kind, {values.begin(), values.end()}});
        std::ranges::sort(out.back().values);
      }
    };
    compare(runtime::conflict_kind::dtype, dtypes_);
    compare(runtime::conflict_kind::device, devices_);
    compare(runtime::conflict_kind::shape, shapes);
    compare(runtime::conflict_kind::layout, layouts_);
    compare(runtime::conflict_kind::requires_grad, requires_grad_);
  }

private:
  using shape = std::vector<std::int64_t>;

  static void note(std::vector<std::string>& values, std::string_view value) {
    if (values.size() < max_listed && std::ranges::find(values, value) == values.end()) {
      values.emplace_back(value);
    }
  }

  [[nodiscard]] bool agree(const shape& a, std::span<const std::int64_t> b) const noexcept {
    bool same = a.size() == b.size();
    for (std::size_t axis = 0; same && axis < a.size(); ++axis) {
      same = a[axis] == b[axis] || varying_.contains(axis, a.size());
    }
    return same;
  }

  [[nodiscard]] std::string spelt(const shape& extents) const {
    std::string out = "[";
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
      const bool varies = varying_.contains(axis, extents.size());
      append(out, {axis == 0 ? "" : ", ", varies ? fragment("*") : fragment(extents[axis])});
    }
    return out + "]";
  }

  std::vector<std::string> dtypes_;
  std::vector<std::string> devices_;
  std::vector<std::string> layouts_;
  std::vector<std::string> requires_grad_;
  std::vector<shape> shapes_;
  axis_set varying_;
};

} // namespace tensorvigil::detail::auditing
