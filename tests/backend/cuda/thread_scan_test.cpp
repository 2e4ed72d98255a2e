// What one thread does over more values than a whole tensor could give it on the mock.
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>

#include <catch2/catch_test_macros.hpp>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

#include <tensorvigil/backend/cuda/thread_scan.hpp>

#include "backend/cuda/device.hpp"

namespace {

namespace gpu = tv::detail::gpu;

gpu::scan_job job_for(const tv::view& tensor) {
  return {gpu::packets(tensor), gpu::element_kind(tensor.type()), nullptr};
}

gpu::tally scan_on_threads(const oracle::tensor& source, std::uint64_t threads) {
  const gpu::scan_job job = job_for(source.view());
  gpu::tally all;
  for (std::uint64_t thread = threads; thread-- > 0;) {
    all.merge(gpu::fits_float(source.type) ? gpu::cheap_scan<float>::run(job, thread, threads)
                                           : gpu::cheap_scan<double>::run(job, thread, threads));
  }
  return all;
}

void check_against_oracle(const gpu::tally& all, const oracle::tensor& source) {
  tv::statistics found;
  all.copy_to(found, source.size(), tv::need::cheap);
  const std::string faults =
      cuda_host::disagreements(found, oracle::reference_of(source), tv::need::cheap);
  CAPTURE(source.description(), faults);
  CHECK(faults.empty());
}

void check_on_threads(const oracle::tensor& source, std::uint64_t threads) {
  check_against_oracle(scan_on_threads(source, threads), source);
}

} // namespace

TEST_CASE("A CUDA thread's long runs agree with the oracle") {
  oracle::random_source random(7);
  for (int type = 0; type < oracle::dtype_count; ++type) {
    for (std::uint64_t round = 0; round < 8; ++round) {
      oracle::tensor source =
          oracle::zeros(static_cast<tv::dtype>(type), {random.between(500, 2000)}, {1});
      oracle::fill(source, random);
      check_on_threads(source, 1 + round % 3);
    }
  }
}

TEST_CASE("A CUDA thread's sums follow values that change in scale") {
  oracle::random_source random(8);
  const auto check = [](const auto& value) {
    check_on_threads(oracle::row(tv::dtype::f32, 2000, value), 1);
  };
  const auto climbing = [&](std::int64_t at) {
    return std::ldexp(random.bell(), static_cast<int>(at / 8) - 140);
  };
  check(climbing);
  check([&](std::int64_t at) { return climbing(2000 - at); });
  check([&](std::int64_t at) { return at < 40 ? 0 : 1e-30L * random.bell(); });
  check([&](std::int64_t at) { return at < 20 ? 1e-25L : 1e25L * random.bell(); });
  check([&](std::int64_t at) { return at == 0 ? 1e6L : random.bell(); });
  check([&](std::int64_t at) { return (at < 1000 ? 1e4L : 2e4L) + 0.01L * random.bell(); });

  oracle::tensor masked = oracle::bell_row(tv::dtype::f32, 2000, 1e3L, 0.01L);
  for (std::uint64_t at = 0; at < 15; ++at) {
    masked.set(at, oracle::pattern_of(tv::dtype::f32, tv::float_class::negative_infinity));
  }
  masked.set(15, oracle::encode(tv::dtype::f32, 0));
  check_on_threads(masked, 1);
}

#if defined(__x86_64__)
TEST_CASE("A CUDA thread counts and sums subnormals though floats are flushed") {
  constexpr unsigned flushing = 0x8040; // as under --use_fast_math
  for (const oracle::tensor& source : {oracle::bell_row(tv::dtype::f32, 999, 0, 1e-44L),
                                       oracle::bell_row(tv::dtype::f32, 999, 0, 1e-38L),
                                       oracle::bell_row(tv::dtype::bf16, 999, 0, 1e-39L),
                                       oracle::bell_row(tv::dtype::f16, 999, 0, 1e-5L)}) {
    const unsigned usual = _mm_getcsr();
    _mm_setcsr(usual | flushing);
    const gpu::tally all = scan_on_threads(source, 2);
    _mm_setcsr(usual);
    check_against_oracle(all, source);
  }
}
#endif

TEST_CASE("A CUDA thread finds positions beyond 2^32") {
  const float rows[3] = {1, std::numeric_limits<float>::quiet_NaN(), 2};
  const std::uint64_t width = std::uint64_t{1} << 33U;
  const gpu::scan_job job = job_for(tv::view(rows, {3, width}, {1, 0}));
  const std::uint64_t threads = width / 64; // so each has 16 packets of each row
  const tv::non_finite_counts guarded = gpu::guard_scan::run(job, 5, threads);
  CHECK(guarded.nan.count == 64);
  CHECK(guarded.nan.first == width + 20);
  const gpu::tally all = gpu::cheap_scan<float>::run(job, 5, threads);
  CHECK(all.non_finite.nan.first == width + 20);
  CHECK(all.sums.count == 128);
  CHECK(all.sums.mean == 1.5);
}
