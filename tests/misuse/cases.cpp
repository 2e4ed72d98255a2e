// With no macro defined, this file is a correct program. Each macro makes one mistake in it.

#include <list>

#include <tensorvigil/act/log_warning.hpp>
#include <tensorvigil/act/throw_exception.hpp>
#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/pipeline/pipeline.hpp>

namespace tv = tensorvigil;

struct detector {
  static constexpr auto kind = tv::policy_kind::detector;
#ifndef MISSING_NEEDS
  static constexpr tv::need needs = tv::need::nothing;
#endif
#ifdef DETECTOR_HANDLER
  void on_tensor(const tv::tensor_event&) {}
#else
  void on_tensor(const tv::tensor_event&, tv::reporter&) {}
#endif
  void on_step(const tv::step_event&, tv::reporter&) {}
};

struct collector {
  static constexpr auto kind = tv::policy_kind::collector;
#ifdef NO_DEFAULT_SETTINGS
  explicit collector(int) {}
#endif
#ifdef COLLECTOR_HANDLER
  void on_scalar(tv::scalar_event&) {}
#endif
  void on_step(const tv::step_event&) {}
};

struct action {
#ifndef NOT_A_POLICY
  static constexpr auto kind = tv::policy_kind::action;
#endif
#ifdef FAULTY_DEPENDENCY
  using depends_on = int;
#endif
#ifdef ACTION_HANDLER
  void on_finding(const tv::finding&) {}
#else
  void on_finding(const tv::finding&, tv::incident&) {}
#endif
};

#if defined(ACTION_AS_DETECTOR)
using watch = tv::on<action, detector>;
#elif defined(ACTION_ALONE)
using watch = tv::features<detector, action>;
#elif defined(COLLECTOR_AS_ACTION)
using watch = tv::on<detector, action, collector>;
#elif defined(COLLECTOR_AS_DETECTOR)
using watch = tv::on<collector, action>;
#elif defined(TWO_THREADING_POLICIES)
using watch = tv::features<tv::on<detector, action>, tv::threading::safe, tv::threading::single>;
#elif defined(THROW_WITHOUT_EXCEPTIONS)
using watch = tv::on<detector, action, tv::act::throw_exception>;
#else
using watch = tv::on<detector, action>;
#endif

#if defined(NO_BACKEND)
using debugger = tv::pipeline<watch, collector>;
#elif defined(UNREADABLE_TENSOR_WHEN_OFF) || defined(GET_WHEN_OFF)
using debugger = tv::pipeline<tv::backend::raw, tv::when<false, watch, collector>>;
#else
using debugger = tv::pipeline<tv::backend::raw, watch, collector>;
#endif

bool run(const float* values) {
#if defined(SETTINGS_FOR_ABSENT_POLICY)
  debugger debug{tv::act::log_warning{}};
#elif defined(SETTINGS_TWICE)
  debugger debug{action{}, tv::limits{}, action{}};
#elif defined(SINK_WITH_STATE)
  debugger debug{tv::log_sink([owned = std::list<int>()](tv::severity, std::string_view) {})};
#else
  debugger debug{action{}};
#endif

#if defined(UNREADABLE_TENSOR) || defined(UNREADABLE_TENSOR_WHEN_OFF)
  debug.activation("x", std::list<float>{});
#elif defined(NOT_A_RESULT)
  debug.record(0.5);
#elif defined(GET_WHEN_OFF)
  static_cast<void>(debug.get<collector>());
#endif
  debug.activation("x", tv::view(values, {2, 3}));
  return debug.end_step().stop;
}
