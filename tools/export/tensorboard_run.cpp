#include "export/tensorboard_run.hpp"

#include <algorithm>
#include <optional>
#include <type_traits>

#include <tensorvigil/core/text.hpp>

#include "console.hpp"
#include "export/json_values.hpp"

namespace tensorvigil::tool::exporting {
namespace {

using detail::text;

/// Room for `limits::max_sites` histograms in each of two phases.
constexpr std::size_t max_waiting_bytes = std::size_t{600} << 20U;

template <class Pool>
constexpr std::size_t bytes_per_pool =
    std::is_same_v<Pool, tensor_pool> ? 2 * detail::magnitude_bins::capacity * 8 + 512 : 512;

std::string group_of(const moment& when) {
  return text({when.request == 0 ? "" : "requests/",
               when.phase == phase::training ? "" : text({name_of(when.phase), "/"})});
}

/// Text that Markdown shows as it is, anywhere but at the start of a line.
std::string markdown_literal(std::string_view bytes) {
  std::string out;
  for (const char character : printable(bytes)) {
    if (std::string_view(R"(\`*_[]<>&|)").find(character) == std::string_view::npos) {
      out += character;
    } else {
      detail::append(out, {"&#", int{character}, ";"});
    }
  }
  return out;
}

std::string markdown_of(const placed_finding& placed) {
  const finding& found = placed.found;
  std::string out = text({"**", name_of(found.severity), "**: "});
  if (found.scope) {
    detail::append(out, {"request \"", markdown_literal(*found.scope), "\", "});
  }
  if (placed.has_step) {
    detail::append(out, {"step ", found.step, ": "});
  }
  detail::append(out, {name_of(found.role), " \"", markdown_literal(found.site), "\" ",
                       markdown_literal(found.message)});
  if (!found.advice.empty()) {
    detail::append(out, {"\n\nNext: ", markdown_literal(found.advice)});
  }
  for (const measurement& each : found.evidence) {
    detail::append(out, {&each == found.evidence.data() ? "\n\nEvidence: " : ", ",
                         markdown_literal(each.name), " = ", exact(each.value)});
  }
  return out;
}

} // namespace

void tensorboard_run::add(const moment& when, const tensor_row& row) {
  pool_for(tensors_, {text({group_of(when), name_of(row.role)}), printable(row.name)}, when)
      .add(row);
}

void tensorboard_run::add(const moment& when, const scalar_row& row) {
  // With a slash in it, a bare name could be taken for any other tag.
  const bool bare = row.kind != scalar_kind::custom && !row.name.empty() &&
                    row.name.find('/') == std::string_view::npos;
  pool_for(scalars_, {group_of(when) + (bare ? "" : "scalar/"), printable(row.name)}, when)
      .add(row);
}

void tensorboard_run::add_time(const moment& when, std::string_view group, std::string_view name,
                               std::uint64_t nanoseconds) {
  pool_for(scalars_, {text({group_of(when), group}), printable(name)}, when)
      .add(static_cast<double>(nanoseconds));
}

void tensorboard_run::end_step(const moment& when, bool skipped) {
  if (when.request != 0) {
    request_step_ended_ = true;
  } else if (when.phase == phase::training) {
    pool_for(scalars_, {"step/", "skipped"}, when).add(skipped ? 1.0 : 0.0);
  }
}

void tensorboard_run::add(const placed_finding& placed, std::string_view label) {
  file_.add_text({.step = placed.has_step ? placed.found.step : 0, .time = placed.time},
                 text({"findings/", label, " ", printable(placed.found.kind)}),
                 markdown_of(placed));
}

void tensorboard_run::flush() {
  for (const auto& [key, due] : std::exchange(scalars_, {})) {
    write(key, due);
  }
  for (const auto& [key, due] : std::exchange(tensors_, {})) {
    write(key, due);
  }
  waiting_bytes_ = 0;
}

void tensorboard_run::commit() {
  flush();
  file_.commit();
}

template <class Pool>
Pool& tensorboard_run::pool_for(std::map<series, waiting<Pool>>& pools, series key,
                                const moment& when) {
  if (waiting_bytes_ > max_waiting_bytes) {
    flush();
  }
  const std::uint64_t step = step_of(when);
  const auto [entry, is_new] = pools.try_emplace(std::move(key));
  waiting<Pool>& held = entry->second;
  if (is_new) {
    waiting_bytes_ += bytes_per_pool<Pool> + entry->first.second.size();
  } else if (held.at.step != step) {
    steps_went_back_ = steps_went_back_ || step < held.at.step;
    write(entry->first, held);
    held.pool = {};
  }
  held.at = {.step = step, .time = when.time};
  return held.pool;
}

/// Each request counts its steps from 0, so they share an axis that counts the steps of them all.
std::uint64_t tensorboard_run::step_of(const moment& when) {
  if (when.request == 0) {
    return when.step.value_or(0);
  }
  if (std::exchange(request_step_ended_, false) || when.request > newest_request_) {
    request_steps_ += newest_request_ == 0 ? 0 : 1;
    newest_request_ = std::max(newest_request_, when.request);
  }
  return request_steps_;
}

void tensorboard_run::write(const series& key, const waiting<scalar_pool>& due) {
  file_.add_scalar(due.at, key.first + key.second, due.pool.value);
}

void tensorboard_run::write(const series& key, const waiting<tensor_pool>& due) {
  const tensor_pool& pool = due.pool;
  const auto tag = [&key](std::string_view figure) {
    return text({key.first, ".", figure, "/", key.second});
  };
  const std::pair<std::string_view, std::optional<double>> figures[] = {
      {"non_finite", pool.non_finite},
      {"zeros", pool.zeros},
      {"min", pool.min},
      {"max", pool.max},
      {"abs_max", pool.abs_max},
      {"mean", pool.mean},
      {"stddev", pool.stddev},
      {"l2_norm", pool.l2_norm}};
  for (const auto& [figure, value] : figures) {
    if (value) {
      file_.add_scalar(due.at, tag(figure), *value);
    }
  }
  if (pool.distribution.count() != 0) {
    file_.add_histogram(due.at, tag("histogram"), pool.distribution, pool.distribution_scale,
                        pool.mean, pool.stddev);
  }
}

} // namespace tensorvigil::tool::exporting
