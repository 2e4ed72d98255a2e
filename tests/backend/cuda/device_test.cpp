// The `cuda` preset compiles this with nvcc, for a GPU. The `test` preset runs it on the mock.
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include "backend/cuda/device.hpp"
#include "backend/cuda/host.hpp"

namespace {

using cuda_host::kind;

constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();
constexpr float infinity = std::numeric_limits<float>::infinity();

/// Compares both kernels with the oracle.
struct examiner {
  cuda_host::device card;
  cuda_host::pipeline guard{kind::guard};
  cuda_host::pipeline cheap{kind::profiled};
  tv::cuda_watch guarding = tv::attach(guard.debug, card.stream);
  tv::cuda_watch measuring = tv::attach(cheap.debug, card.stream);

  void check(const oracle::tensor& source, std::size_t shift = 0) {
    const tv::cuda_view tensor = card.upload(source, shift);
    guard.seen.clear();
    cheap.seen.clear();
    guarding.activation("x", tensor);
    measuring.activation("x", tensor);
    guard.debug.end_step();
    cheap.debug.end_step();
    CAPTURE(source.description(), shift);
    REQUIRE(guard.seen.size() == 1);
    REQUIRE(cheap.seen.size() == 1);
    const oracle::reference truth = oracle::reference_of(source);
    const std::string faults =
        cuda_host::disagreements(guard.seen[0].stats, truth, tv::need::non_finite) +
        cuda_host::disagreements(cheap.seen[0].stats, truth, tv::need::cheap);
    CAPTURE(faults);
    CHECK(faults.empty());
  }
};

} // namespace

TEST_CASE("CUDA statistics agree with the oracle in every dtype and layout") {
  examiner both;
  for (int type = 0; type < oracle::dtype_count; ++type) {
    for (std::uint64_t seed = 0; seed < 12; ++seed) {
      both.check(oracle::random_tensor(static_cast<tv::dtype>(type), 100 * seed + unsigned(type)));
    }
  }
}

TEST_CASE("CUDA statistics hold for every value of the narrow formats") {
  examiner both;
  for (const tv::dtype type : oracle::narrow_dtypes) {
    const std::int64_t patterns = std::int64_t{1} << 8 * oracle::bytes_of(type);
    oracle::tensor all = oracle::zeros(type, {patterns}, {1});
    for (std::uint64_t bits = 0; bits < all.size(); ++bits) {
      all.set(bits, bits);
    }
    both.check(all);
    all.shape = {std::int64_t{1} << oracle::fraction_bits(type)}; // the subnormals alone
    both.check(all);
  }
}

TEST_CASE("CUDA kernels read a dense tensor at any alignment, and nothing beside it") {
  examiner both;
  oracle::random_source random(1);
  for (const tv::dtype type : {tv::dtype::f64, tv::dtype::f32, tv::dtype::f8_e5m2}) {
    for (std::size_t shift = 0; shift < 16; ++shift) {
      oracle::tensor inner = oracle::bell_row(type, random.between(3, 90), 0, 1);
      const std::uint64_t nan = oracle::pattern_of(type, tv::float_class::nan);
      inner.set(0, nan);
      inner.set(inner.size() - 1, nan);
      inner.origin += oracle::bytes_of(type);
      inner.shape[0] -= 2;
      oracle::sprinkle(inner, random, shift % 3);
      both.check(inner, shift);
    }
  }
}

TEST_CASE("CUDA statistics survive a large mean and huge or tiny values") {
  examiner both;
  for (const long double scale : {1e-44L, 1e-38L, 1e-30L, 1.0L, 1e30L, 5e37L}) {
    both.check(oracle::bell_row(tv::dtype::f32, 3000, 0, scale));
  }
  for (const long double scale : {1e-320L, 1e-200L, 1e200L, 1e304L}) {
    both.check(oracle::bell_row(tv::dtype::f64, 3000, 0, scale));
  }
  both.check(oracle::bell_row(tv::dtype::f32, 40000, 1e4L, 0.01L));
  both.check(oracle::bell_row(tv::dtype::f64, 3000, 1e15L, 1));
  both.check(oracle::bell_row(tv::dtype::f32, 3000, 0.1L, 0));
}

TEST_CASE("The origin of a NaN on a CUDA device is the first tensor that had it") {
  cuda_host::device card;
  cuda_host::pipeline host(kind::guard);
  const auto gpu = tv::attach(host.debug, card.stream);
  std::vector<float> values(60000, 1);
  const tv::cuda_view sound = card.upload(values);
  values[59999] = values[41234] = not_a_number;
  const tv::cuda_view spoilt(card.upload(values).outline().data(), tv::dtype::f32, {300, 200});

  host.on_incident = [](tv::incident& now) { CHECK(now.tensor() == nullptr); };
  gpu.activation("embed", sound);
  CHECK(!gpu.activation("fc1", spoilt).alarm);
  gpu.activation("fc2", spoilt);
  tv::verdict said;
  SECTION("with a loss on the device") {
    gpu.loss(card.upload({not_a_number}));
    said = host.debug.end_step();
  }
  SECTION("with a loss on the host") {
    said = host.debug.loss(not_a_number);
  }
  SECTION("with a tensor on the host") {
    said = host.debug.activation("logits", tv::view(values.data(), {values.size()}));
  }
  CHECK(said.alarm);
  CHECK(said.stop);
  const std::vector<tv::finding> findings = host.snapshot().findings;
  REQUIRE(findings.size() == 1);
  CHECK(findings[0].site == "fc1");
  CHECK(findings[0].index == tv::axes{206, 34});
  CHECK(findings[0].echoes == 2);
}

TEST_CASE("A CUDA probe sees the values at its own place in the stream") {
  cuda_host::device card;
  cuda_host::pipeline host(kind::profiled);
  const auto gpu = tv::attach(host.debug, card.stream);
  std::byte* const buffer = card.allocate(sizeof(float));
  for (const float value : {1.0F, 2.0F, 3.0F}) {
    card.write(buffer, &value, sizeof(value));
    gpu.scalar("reused", tv::cuda_view(buffer, tv::dtype::f32, {}));
  }
  gpu.loss(card.upload({1, 2, 6}));
  gpu.scalar("below", card.upload({1, -infinity}));
  gpu.scalar("both", card.upload({infinity, -infinity}));
  host.debug.end_step();
  REQUIRE(host.seen.size() == 6);
  CHECK(host.seen[0].value == 1);
  CHECK(host.seen[1].value == 2);
  CHECK(host.seen[2].value == 3);
  CHECK(std::abs(host.seen[3].value - 3) < 1e-6);
  CHECK(host.seen[4].value == -static_cast<double>(infinity));
  CHECK(std::isnan(host.seen[5].value));
}

TEST_CASE("A CUDA probe of host memory, or during a capture, is skipped and harms nothing") {
  cuda_host::device card;
  cuda_host::pipeline host(kind::guard);
  const auto gpu = tv::attach(host.debug, card.stream);
  const tv::cuda_view tensor = card.upload({1, 2});
  const float on_host[2] = {};
  gpu.activation("host", tv::cuda_view(on_host, {2}));
  REQUIRE(cudaStreamBeginCapture(card.stream, cudaStreamCaptureModeGlobal) == cudaSuccess);
  gpu.activation("captured", tensor);
  host.debug.end_step();
  cudaGraph_t graph = nullptr;
  REQUIRE(cudaStreamEndCapture(card.stream, &graph) == cudaSuccess);
  CHECK(cudaGraphDestroy(graph) == cudaSuccess);
  gpu.activation("after", tensor);
  host.debug.end_step();

  CHECK(host.snapshot().skipped_probes == 2);
  CHECK(host.log.count("\"captured\" was not checked, because its stream was being captured") == 1);
  REQUIRE(host.seen.size() == 1);
  CHECK(host.seen[0].name == "after");
  CHECK(cudaPeekAtLastError() == cudaSuccess);
}

TEST_CASE("CUDA copies are timed, and the device's headroom is read") {
  cuda_host::device card;
  cuda_host::pipeline host(kind::profiled);
  const auto gpu = tv::attach(host.debug, card.stream);
  const std::vector<std::byte> batch(std::size_t{1} << 20U);
  std::byte* const buffer = card.allocate(batch.size());
  {
    const auto timer = gpu.time_copy(tv::activity_kind::copy_to_device, "batch", batch.size());
    card.write(buffer, batch.data(), batch.size());
  }
  host.debug.end_step();
  REQUIRE(host.seen.size() == 1);
  CHECK(host.seen[0].device == "cuda:0");
  CHECK(host.seen[0].bytes == batch.size());
  CHECK(host.seen[0].nanoseconds > 0U);
  REQUIRE(host.capacities.size() == 1);
  CHECK(host.capacities[0].free + batch.size() <= host.capacities[0].total);
}

TEST_CASE("With no such CUDA device, probes are skipped and the reason is logged") {
  cuda_host::pipeline host(kind::profiled);
  const auto gpu = tv::attach(host.debug, nullptr, {.device = 1000});
  const float nowhere = 0;
  for (int step = 0; step < 2; ++step) {
    gpu.activation("x", tv::cuda_view(&nowhere, {}));
    static_cast<void>(gpu.time_copy(tv::activity_kind::copy_to_host, "x", 4));
    host.debug.end_step();
  }
  CHECK(gpu.error() != cudaSuccess);
  CHECK(host.log.count(cudaGetErrorString(gpu.error())) == 1);
  CHECK(host.snapshot().skipped_probes == 2);
  CHECK(host.seen.empty());
  CHECK(host.capacities.empty());
}

#if defined(__CUDACC__) // too slow on the mock; thread_scan_test.cpp checks the positions
TEST_CASE("A CUDA tensor may have more than 2^32 elements") {
  cuda_host::device card;
  const std::size_t size = (std::size_t{1} << 32U) + 1000;
  std::size_t free = 0;
  std::size_t total = 0;
  REQUIRE(cudaMemGetInfo(&free, &total) == cudaSuccess);
  if (free < size + size / 8) {
    SKIP("The device has too little memory.");
  }
  cuda_host::pipeline host(kind::profiled);
  const auto gpu = tv::attach(host.debug, card.stream);
  std::byte* const buffer = card.allocate(size);
  REQUIRE(cudaMemsetAsync(buffer, 0, size, card.stream) == cudaSuccess);
  REQUIRE(cudaMemsetAsync(buffer + size - 7, 0x7f, 1, card.stream) == cudaSuccess);
  gpu.activation("large", tv::cuda_view(buffer, tv::dtype::f8_e4m3fn, {size}));
  host.debug.end_step();
  REQUIRE(host.seen.size() == 1);
  CHECK(host.seen[0].stats.non_finite.first() == size - 7);
  CHECK(host.seen[0].stats.zeros == size - 1);
}
#endif
