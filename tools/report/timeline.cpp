#include "report/timeline.hpp"

#include <cmath>

namespace tensorvigil::tool::page {

void timeline::add(const moment& when, const tensor_row& row) {
  count(when, row.non_finite > 0U && !row.expected);
  const site_id id = id_of(row.name, row.role);
  if (id == untracked) {
    ++left_out_;
    return;
  }
  tensors_[id].add(when, row, tensors_.size());
  if (row.role == role::gradient && when.step && !row.intermediate) {
    gradients_.add(when, id, row);
  }
}

void timeline::add(const moment& when, const scalar_row& row) {
  count(when, !std::isfinite(row.value));
  const bool loss = row.kind == scalar_kind::loss || row.kind == scalar_kind::validation_loss;
  const std::string name = abridged(row.name);
  if (when.step && !(loss ? losses_ : scalars_).add(when, {name, row.kind, row.value})) {
    ++left_out_;
  }
}

void timeline::end_step(const moment& when, bool skipped) {
  gradients_.end_step(when);
  skipped_steps_ += skipped ? 1 : 0;
}

site_id timeline::id_of(std::string_view name, role which) {
  if (name.size() > max_text_bytes) {
    return id_of(abridged(name), which);
  }
  auto& ids = ids_by_role_[static_cast<std::size_t>(which)];
  if (const auto found = ids.find(name); found != ids.end()) {
    return found->second;
  }
  if (tensors_.size() == max_sites) {
    return untracked;
  }
  const site added = {name, which, static_cast<site_id>(tensors_.size())};
  ids.emplace(name, added.id);
  tensors_.emplace_back(added);
  gradients_.enrol(added);
  return added.id;
}

void timeline::count(const moment& when, bool fault) {
  ++rows_;
  faults_ += fault ? 1 : 0;
  if (when.step) {
    steps_.merge({*when.step, *when.step});
  } else {
    ++stepless_;
  }
}

void timeline::write(json_stream& out) {
  out.open('{').key("rows").whole(rows_).key("faults").whole(faults_);
  out.key("stepless").whole(stepless_).key("left_out").whole(left_out_);
  out.key("skipped_steps").whole(skipped_steps_);
  if (rows_ > stepless_) {
    out.key("steps").open('[').whole(steps_.first).whole(steps_.last).close(']');
  }
  losses_.write(out.key("losses"));
  scalars_.write(out.key("scalars"));
  gradients_.write(out.key("gradients"));
  out.key("tensors").open('[');
  for (tensor_history& each : tensors_) {
    each.write(out, tensors_.size());
  }
  out.close(']').close('}');
}

} // namespace tensorvigil::tool::page
