// A probability underflows to zero in the third step. The exit status is 0 if tensorvigil stops the
// loop there. Each WITH_ macro adds the use of one optional part.

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdio>

#include <tensorvigil/act/log_warning.hpp>
#include <tensorvigil/act/stop_execution.hpp>
#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/detect/non_finite.hpp>
#include <tensorvigil/pipeline/pipeline.hpp>

#ifdef WITH_XTENSOR
#include <tensorvigil/backend/xtensor.hpp>
#if __has_include(<xtensor/containers/xtensor.hpp>)
#include <xtensor/containers/xtensor.hpp>
#else
#include <xtensor/xtensor.hpp>
#endif
#endif
#ifdef WITH_JSON
#include <tensorvigil/io/config_json.hpp>
#endif
#ifdef WITH_ZIP
#include <string>
#include <vector>

#include <tensorvigil/io/tensor_files.hpp>
#endif
#ifdef WITH_STACKTRACE
#include <tensorvigil/act/capture_stack_trace.hpp>
#endif

namespace tv = tensorvigil;

namespace {

#ifdef WITH_XTENSOR
using backend = tv::backend::xtensor;
#else
using backend = tv::backend::raw;
#endif

#ifdef WITH_STACKTRACE
using report = tv::act::capture_stack_trace;
#else
using report = tv::act::log_warning;
#endif

int healthy_steps() {
  tv::pipeline<backend, tv::on<tv::detect::non_finite, report, tv::act::stop_execution>> debug;
  std::array<float, 6> probs{0.2F, 0.3F, 0.5F, 0.5F, 0.5F, 1e-10F};
  int step = 0;
  for (; step < 10; ++step) {
#ifdef WITH_XTENSOR
    xt::xtensor<float, 2> log_probs = xt::zeros<float>({2, 3});
    float* const values = log_probs.data();
#else
    std::array<float, 6> storage{};
    float* const values = storage.data();
    const tv::view log_probs(values, {2, 3});
#endif
    for (std::size_t i = 0; i < probs.size(); ++i) {
      values[i] = std::log(probs[i]);
    }
    debug.activation("probs", tv::view(probs.data(), {2, 3}));
    debug.activation("log_probs", log_probs);
    if (debug.end_step().stop) {
      break;
    }
    probs.back() *= 1e-20F;
  }
  return step;
}

} // namespace

int main([[maybe_unused]] int argc, [[maybe_unused]] char** argv) {
#ifdef WITH_JSON
  std::printf("Sampling rate: %g\n",
              tv::parse_config(R"({"sampling_rate": 0.25})").config.sampling_rate);
#endif
#ifdef WITH_ZIP
  const std::vector<std::string> files(argv + 1, argv + argc);
  for (const tv::stored_tensor& tensor : tv::list_tensors(files).tensors) {
    std::printf("Stored tensor: %s\n", tensor.name.c_str());
  }
#endif
  const int steps = healthy_steps();
  std::printf("Healthy steps: %d\n", steps);
  return steps == 2 ? 0 : 1;
}
