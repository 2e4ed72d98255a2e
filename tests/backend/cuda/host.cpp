#include "backend/cuda/host.hpp"

#include <tensorvigil/act/stop_execution.hpp>
#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/pipeline/guard.hpp>

namespace cuda_host {
namespace {

template <tv::need Needs>
struct witness {
  static constexpr auto kind = tv::policy_kind::collector;
  static constexpr tv::need needs = Needs;

  pipeline* out = nullptr;

  void on_tensor(const tv::tensor_event& event) const {
    out->seen.push_back(
        {std::string(event.site.name), event.run, std::string(event.device), event.stats});
  }

  void on_scalar(const tv::scalar_event& event) const {
    if (event.kind == tv::scalar_kind::gauge) {
      out->gauges.emplace_back(event.site.name);
    } else {
      out->seen.push_back({.name = std::string(event.site.name), .value = event.value});
    }
  }
};

struct profiler {
  static constexpr auto kind = tv::policy_kind::collector;

  pipeline* out = nullptr;

  void on_op(const tv::op_event& event) const {
    out->seen.push_back({.name = std::string(event.op.name),
                         .device = std::string(event.op.device),
                         .nanoseconds = event.op.nanoseconds,
                         .ended = event.op.ended,
                         .inputs = {event.op.inputs.begin(), event.op.inputs.end()}});
  }

  void on_activity(const tv::activity_event& event) const {
    out->seen.push_back({.name = std::string(event.activity.name),
                         .device = std::string(event.activity.device),
                         .nanoseconds = event.activity.nanoseconds,
                         .bytes = event.activity.bytes});
  }

  void on_capacity(const tv::capacity_event& event) const {
    out->capacities.push_back({{}, event.capacity.total, event.capacity.free});
  }
};

struct call_back {
  static constexpr auto kind = tv::policy_kind::action;

  pipeline* out = nullptr;

  void on_finding(const tv::finding& /*found*/, tv::incident& incident) const {
    if (out->on_incident) {
      out->on_incident(incident);
    }
  }
};

template <class... Collectors>
void build(pipeline& out) {
  using stopping = tv::on<tv::detect::non_finite, tv::act::stop_execution, call_back>;
  using type = tv::pipeline<tv::backend::raw, stopping, Collectors...>;
  const auto made = std::make_shared<type>(out.log.sink(), call_back{&out}, Collectors{&out}...);
  type* const debug = made.get();
  out.owned = made;
  out.debug = *debug;
  out.snapshot = [=] { return debug->snapshot(); };
  out.watch_one_in = [=](std::uint64_t period) { debug->watch_one_in(period); };
  out.serve = [=](const std::string& id, const std::function<void(tv::probe)>& use) {
    const auto request = debug->scope(id);
    use(request);
  };
}

} // namespace

pipeline::pipeline(kind which) {
  if (which == kind::guard) {
    build<witness<tv::need::non_finite>>(*this);
  } else {
    build<witness<tv::need::cheap>, profiler>(*this);
  }
}

} // namespace cuda_host
