#pragma once

#include <cstddef>
#include <cstdint>
#include <fstream>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include <tensorvigil/act/stop_execution.hpp>
#include <tensorvigil/backend/onnxruntime.hpp>
#include <tensorvigil/pipeline/guard.hpp>

#include "support/captured_log.hpp"

namespace tv = tensorvigil;

namespace ort_test {

inline constexpr float nan = std::numeric_limits<float>::quiet_NaN();
inline constexpr float inf = std::numeric_limits<float>::infinity();

/// Keeps each op as "Type(input, input)".
struct op_recorder {
  static constexpr auto kind = tv::policy_kind::collector;

  std::map<std::string, std::string> ops;
  std::size_t timed = 0;

  void on_op(const tv::op_event& event) {
    std::string inputs;
    for (const std::string_view input : event.op.inputs) {
      inputs += (inputs.empty() ? "" : ", ") + std::string(input);
    }
    ops[std::string(event.op.name)] = std::string(event.op.type) + "(" + inputs + ")";
    timed += event.op.nanoseconds ? 1U : 0U;
  }
};

struct guarded {
  fixture::captured_log log;
  tv::pipeline<tv::backend::onnxruntime, tv::preset::guard,
               tv::on<tv::detect::non_finite, tv::act::stop_execution>, op_recorder>
      debug{log.sink()};
};

inline const Ort::Env& env() {
  static const Ort::Env instance(ORT_LOGGING_LEVEL_ERROR);
  return instance;
}

inline Ort::SessionOptions one_thread() {
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1);
  return options;
}

auto attach(const auto& debug, const std::string& model, tv::onnxruntime_options options = {}) {
  return tv::attach(debug, env(), model.data(), model.size(), one_thread(), options);
}

template <class T>
Ort::Value value_of(const std::vector<std::int64_t>& shape, const std::vector<T>& values) {
  Ort::Value value =
      Ort::Value::CreateTensor<T>(Ort::AllocatorWithDefaultOptions(), shape.data(), shape.size());
  std::copy(values.begin(), values.end(), value.GetTensorMutableData<T>());
  return value;
}

inline std::vector<float> floats_of(const Ort::Value& value) {
  const auto* data = value.GetTensorData<float>();
  return {data, data + value.GetTensorTypeAndShapeInfo().GetElementCount()};
}

/// The inputs of a run, and the one output that it asks for.
struct feed {
  std::vector<const char*> names;
  std::vector<Ort::Value> values;
  const char* output = "y";

  template <class T = float>
  feed&& with(const char* name, const std::vector<std::int64_t>& shape,
              const std::vector<T>& elements) && {
    names.push_back(name);
    values.push_back(value_of(shape, elements));
    return std::move(*this);
  }

  /// On a session or a watch, and for a request if one is given.
  auto run(auto& session, const auto&... request) const {
    return session.Run(request..., Ort::RunOptions{}, names.data(), values.data(), values.size(),
                       &output, 1);
  }
};

std::vector<std::string> site_names(const auto& debug) {
  std::vector<std::string> names;
  for (const tv::site_record& site : debug.snapshot().sites) {
    names.push_back(site.name);
  }
  return names;
}

inline void write_file(const std::string& path, const std::string& bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

} // namespace ort_test
