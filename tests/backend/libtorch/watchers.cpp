#include "watchers.hpp"

#include <algorithm>

#include <tensorvigil/analyze/graph_analysis.hpp>
#include <tensorvigil/analyze/memory_profile.hpp>
#include <tensorvigil/analyze/op_lint.hpp>
#include <tensorvigil/tensorvigil.hpp>

namespace watchers {
namespace {

struct op_list {
  static constexpr auto kind = tv::policy_kind::collector;

  std::vector<seen_op> ops;

  void on_op(const tv::op_event& event) {
    const tv::op_info& op = event.op;
    if (ops.size() < 1000) {
      ops.push_back({std::string(op.name),
                     std::string(op.type),
                     {op.inputs.begin(), op.inputs.end()},
                     op.nanoseconds > 0U});
    }
  }
};

template <class... Features>
watcher make() {
  using debugger = tv::pipeline<tv::backend::raw, Features...>;
  const auto debug =
      std::make_shared<debugger>(tv::log_sink([](tv::severity, std::string_view) {}));
  const op_list* const list = debug->template find<op_list>();
  const auto request = [debug](int id) {
    const auto scope = std::make_shared<typename debugger::scope_type>(debug->scope(id));
    return watcher{scope, *scope};
  };
  return {debug,
          *debug,
          [debug] { return debug->snapshot(); },
          request,
          [debug](unsigned n) { debug->watch_one_in(n); },
          list != nullptr ? &list->ops : nullptr};
}

} // namespace

std::vector<std::string> watcher::alarms() const {
  std::vector<std::string> all;
  for (const tv::finding& found : snapshot().findings) {
    if (found.severity > tv::severity::low) {
      all.push_back(tv::detail::text({found.kind, " ", name_of(found.role), " ", found.site}));
    }
  }
  return all;
}

tv::finding watcher::first_alarm() const {
  for (const tv::finding& found : snapshot().findings) {
    if (found.severity > tv::severity::low) {
      return found;
    }
  }
  return {};
}

bool watcher::has_site(const std::string& name, tv::role which) const {
  return std::ranges::any_of(snapshot().sites, [&](const tv::site_record& site) {
    return site.name == name && site.role == which;
  });
}

watcher training() {
  return make<tv::preset::training, tv::on<tv::detect::non_finite, tv::act::stop_execution>,
              op_list>();
}

watcher throwing() {
  return make<tv::on<tv::detect::non_finite, tv::act::throw_exception>>();
}

watcher linting() {
  return make<tv::op_lint>();
}

watcher profiling() {
  using debugger = tv::pipeline<tv::backend::raw, tv::memory_profile, tv::detect::memory_leak>;
  watcher run = make<tv::memory_profile, tv::detect::memory_leak>();
  run.memory = [debug = std::static_pointer_cast<debugger>(run.owner)] {
    return debug->get<tv::memory_profile>().result();
  };
  return run;
}

watcher graphing() {
  const auto debug = std::make_shared<tv::pipeline<tv::backend::raw, tv::graph_analysis>>();
  return {.owner = debug, .debug = *debug, .graph = [debug] {
            return debug->get<tv::graph_analysis>().result();
          }};
}

} // namespace watchers
