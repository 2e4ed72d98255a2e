// What the backend asks of the runtime, which only the mock can tell.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include "backend/cuda/device.hpp"
#include "backend/cuda/host.hpp"

namespace {

using cuda_host::kind;

constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

struct fresh_machine {
  fresh_machine() {
    mock::gpu = {};
  }
  fresh_machine(const fresh_machine&) = delete;
  fresh_machine& operator=(const fresh_machine&) = delete;
  ~fresh_machine() {
    mock::gpu = {};
  }
};

struct rig : fresh_machine {
  cuda_host::device card;
  tv::cuda_view sound = card.upload({1, 2, 3});
  tv::cuda_view spoilt = card.upload({1, not_a_number});
};

std::ptrdiff_t calls_of(const char* name) {
  return std::count(mock::gpu.calls.begin(), mock::gpu.calls.end(), name);
}

void fail(const std::string& name, cudaError_t status) {
  mock::gpu.fault = [=](const std::string& call) { return call == name ? status : cudaSuccess; };
}

void busy_for(cudaStream_t stream, double milliseconds) {
  stream->work.emplace_back([=] { stream->milliseconds += milliseconds; });
}

} // namespace

TEST_CASE_METHOD(rig, "A CUDA step has one copy and one wait, and allocates nothing") {
  cuda_host::pipeline host(kind::profiled);
  const auto gpu = tv::attach(host.debug, card.stream);
  for (int step = 0; step < 3; ++step) {
    mock::gpu.calls.clear();
    host.debug.phase(tv::phase::training);
    host.debug.loss_scale(1024);
    host.seen.clear();
    for (int layer = 0; layer < 20; ++layer) {
      const auto timer = gpu.time_op("op", "matmul");
      gpu.activation("fc" + std::to_string(layer), sound);
    }
    host.debug.loss(0.5);
    host.debug.loss_scale(1024);
    host.debug.learning_rate(0.1 * step);
    CHECK(calls_of("cudaStreamSynchronize") + calls_of("cudaMemcpyAsync") == 0);
    host.debug.end_step();
    CHECK(calls_of("cudaLaunchKernel") == 20);
    CHECK(calls_of("cudaStreamSynchronize") == 1);
    CHECK(calls_of("cudaMemcpyAsync") == 1);
    CHECK(calls_of("cudaMalloc") + calls_of("cudaMallocHost") == 0);
    CHECK(calls_of("cudaEventCreate") == (step == 0 ? 41 : 0));
    REQUIRE(host.seen.size() == 43);
    CHECK(host.seen[41].name == "fc19");
    CHECK(host.seen[41].run.step == static_cast<std::uint64_t>(step));
  }
  CHECK(host.gauges == std::vector<std::string>(3, "gpu.cuda:0.gather_seconds"));
  CHECK(host.log.messages.empty());
}

TEST_CASE_METHOD(rig, "A CUDA probe loads no kernel") {
  cuda_host::pipeline host(kind::guard);
  const tv::cuda_view large = card.upload(std::vector<float>(10000));
  const auto gpu = tv::attach(host.debug, card.stream);
  const std::size_t loaded = mock::gpu.kernels.size();
  gpu.activation("x", large);
  CHECK(calls_of("cudaLaunchKernel") == 2);
  CHECK(mock::gpu.kernels.size() == loaded);
}

TEST_CASE_METHOD(rig, "A CUDA watch that is off, or of an unwatched request, makes no call") {
  cuda_host::pipeline host(kind::profiled);
  const auto use = [&](const tv::probe& debug) {
    mock::gpu.calls.clear();
    {
      const auto gpu = tv::attach(debug, card.stream);
      const auto op = gpu.time_op("op", "matmul");
      const auto copy = gpu.time_copy(tv::activity_kind::copy_to_host, "x", 4);
      const auto wait = gpu.time_wait("x");
      gpu.activation("x", spoilt);
      gpu.loss(spoilt);
      gpu.gather();
      debug.end_step();
    }
    CHECK(mock::gpu.calls.empty());
  };
  use(tv::probe());
  host.watch_one_in(0);
  host.serve("passed over", use);
}

TEST_CASE_METHOD(rig, "CUDA probes keep the phase, loss scale and step of their own time") {
  cuda_host::pipeline host(kind::guard);
  const auto gpu = tv::attach(host.debug, card.stream);
  host.debug.loss_scale(1024);
  gpu.gradient("scaled", sound);
  host.debug.loss_scale(512);
  gpu.activation("trained", sound);
  host.debug.phase(tv::phase::evaluation);
  gpu.activation("evaluated", sound);
  host.debug.set_step(70);
  REQUIRE(host.seen.size() == 5);
  CHECK(host.seen[1].run.loss_scale == 1024);
  CHECK(host.seen[3].run.phase == tv::phase::training);
  CHECK(host.seen[4].run.phase == tv::phase::evaluation);
  CHECK(host.seen[4].run.step == 0);

  host.debug.phase(tv::phase::training);
  gpu.gradient("overflowed", spoilt);
  gpu.activation("masked", spoilt, {.expected = tv::expect::nan});
  CHECK(!host.debug.end_step({.skipped = true}).alarm);
  gpu.gradient("overflowed", spoilt);
  CHECK(host.debug.end_step().alarm);
}

TEST_CASE_METHOD(rig, "More CUDA probes than slots are gathered early, and none is lost") {
  cuda_host::pipeline host(kind::profiled);
  const auto gpu = tv::attach(host.debug, card.stream, {.max_pending = 4});
  {
    const auto timer = gpu.time_op("all", "block");
    for (int value = 0; value < 10; ++value) {
      gpu.parameter("w", card.upload({static_cast<float>(value)}));
      busy_for(card.stream, 1);
    }
  }
  host.debug.end_step();
  REQUIRE(host.seen.size() == 11);
  for (std::size_t value = 0; value < 10; ++value) {
    CHECK(host.seen[value].stats.max() == static_cast<double>(value));
  }
  CHECK(host.seen[10].nanoseconds.value() / 10'000 == 1000);
  CHECK(calls_of("cudaStreamSynchronize") == 3);
  CHECK(host.log.count("Raise cuda_options::max_pending") == 1);
}

TEST_CASE_METHOD(rig, "CUDA blocks are merged when they outnumber a block's threads") {
  mock::gpu.processors = 140;
  cuda_host::pipeline host(kind::guard);
  const auto gpu = tv::attach(host.debug, card.stream);
  std::vector<float> values(std::size_t{280} * 8192);
  const std::size_t in_last_block = std::size_t{279} * 1024 + 5;
  values[in_last_block] = values.back() = not_a_number;
  gpu.activation("wide", card.upload(values));
  host.debug.end_step();
  CHECK(host.seen.at(0).stats.non_finite.nan.count == 2);
  CHECK(host.seen.at(0).stats.non_finite.nan.first == in_last_block);
}

TEST_CASE_METHOD(rig, "CUDA ops have the device's times, and their places on the host's clock") {
  cuda_host::pipeline host(kind::profiled);
  const auto gpu = tv::attach(host.debug, card.stream);
  card.stream->drain();
  card.stream->milliseconds = 0;
  for (const double milliseconds : {2.0, 0.5}) {
    const auto timer = gpu.time_op(std::string("out"), "matmul", {std::string("a"), "b"});
    busy_for(card.stream, milliseconds);
  }
  host.debug.end_step();
  REQUIRE(host.seen.size() == 2);
  CHECK(host.seen[0].nanoseconds == 2'000'000U);
  CHECK(host.seen[1].nanoseconds == 500'000U);
  CHECK(host.seen[1].ended.value() - host.seen[0].ended.value() == 500'000U);
  CHECK(host.seen[0].inputs == std::vector<std::string>{"a", "b"});
  CHECK(host.seen[0].device == "cuda:0");
}

TEST_CASE_METHOD(rig, "Whichever CUDA call fails, it is logged once and no NaN passes as clean") {
  std::vector<float> values(10000);
  values.back() = not_a_number;
  const tv::cuda_view large = card.upload(values); // it takes two kernels
  const auto run = [&](cuda_host::pipeline& host) {
    const auto gpu = tv::attach(host.debug, card.stream);
    {
      const auto timer = gpu.time_op("op", "matmul");
    }
    gpu.activation("x", large);
    host.debug.end_step();
  };
  std::size_t calls = 1;
  std::set<std::string> failed;
  for (std::size_t victim = 0; victim < calls; ++victim) {
    cuda_host::pipeline host(kind::profiled);
    std::string name;
    calls = 0;
    mock::gpu.mode = cudaStreamCaptureModeGlobal;
    mock::gpu.fault = [&](const std::string& call) {
      name = calls == victim ? call : name;
      return calls++ == victim ? cudaErrorMemoryAllocation : cudaSuccess;
    };
    run(host);
    mock::gpu.fault = {};
    calls = std::max(calls, name.empty() ? 0 : victim + 2);
    if (name.empty()) {
      break;
    }
    CAPTURE(victim, name);
    failed.insert(name);
    const tv::run_snapshot after = host.snapshot();
    CHECK(after.findings.size() + after.skipped_probes == 1);
    CHECK(host.log.count(name + " failed: out of memory") == 1);
    CHECK(cudaPeekAtLastError() == cudaSuccess);
  }
  CHECK(failed.size() == 18);
}

TEST_CASE_METHOD(rig, "A CUDA failure that lasts is logged once, and the host keeps its own") {
  cuda_host::pipeline host(kind::guard);
  const auto gpu = tv::attach(host.debug, card.stream);
  mock::gpu.last_error = cudaErrorInvalidValue;
  gpu.activation("x", sound);
  host.debug.end_step();
  CHECK(host.seen.size() == 1);
  CHECK(cudaPeekAtLastError() == cudaErrorInvalidValue);

  fail("cudaStreamSynchronize", cudaErrorIllegalAddress);
  for (int step = 0; step < 3; ++step) {
    gpu.activation("x", spoilt); // its slot still holds the sound result
    gpu.loss(sound);
    host.debug.end_step();
  }
  CHECK(host.seen.size() == 1);
  CHECK(host.snapshot().skipped_probes == 6);
  CHECK(host.log.count("cudaStreamSynchronize failed") == 1);
  CHECK(gpu.error() == cudaErrorIllegalAddress);
  CHECK(cudaPeekAtLastError() != cudaSuccess);
}

TEST_CASE_METHOD(rig, "A CUDA watch works on its own device, and puts the current one back") {
  cuda_host::pipeline host(kind::guard);
  REQUIRE(cudaSetDevice(1) == cudaSuccess);
  cuda_host::device other;
  const tv::cuda_view there = other.upload({1, 2});
  REQUIRE(cudaSetDevice(0) == cudaSuccess);
  const auto gpu = tv::attach(host.debug, other.stream, {.device = 1});
  gpu.activation("there", there);
  gpu.activation("here", sound);
  host.debug.end_step();
  CHECK(mock::gpu.device == 0);
  REQUIRE(host.seen.size() == 1);
  CHECK(host.seen[0].device == "cuda:1");
  CHECK(host.log.count("\"here\" was not checked") == 1);

  const auto absent = tv::attach(host.debug, card.stream, {.device = 7, .max_pending = 0});
  absent.activation("nowhere", sound);
  host.debug.end_step();
  CHECK(absent.error() == cudaErrorInvalidDevice);
  CHECK(host.log.count("max_pending must be from 1") == 1);
  CHECK(host.snapshot().skipped_probes == 2);
}

TEST_CASE_METHOD(rig, "A CUDA watch ruins no capture, of its own stream or another") {
  cuda_host::pipeline host(kind::profiled);
  const cuda_host::device other;
  cudaGraph_t graph = nullptr;
  cudaStreamBeginCapture(other.stream, cudaStreamCaptureModeGlobal);
  const auto gpu = tv::attach(host.debug, card.stream);
  gpu.activation("beside", sound);
  host.debug.end_step();
  CHECK(cudaStreamEndCapture(other.stream, &graph) == cudaSuccess);
  CHECK(mock::gpu.mode == cudaStreamCaptureModeGlobal);

  gpu.activation("before", sound);
  {
    const auto timer = gpu.time_op("op", "matmul");
    cudaStreamBeginCapture(card.stream, cudaStreamCaptureModeGlobal);
  }
  host.debug.end_step();
  CHECK(cudaStreamEndCapture(card.stream, &graph) == cudaSuccess);
  REQUIRE(host.seen.size() == 2);
  CHECK(!host.seen[1].nanoseconds);

  fail("cudaStreamIsCapturing", cudaErrorStreamCaptureImplicit);
  gpu.activation("legacy", sound);
  host.debug.end_step();
  CHECK(host.log.count("being captured") == 2);
  CHECK(gpu.error() == cudaSuccess);
}

TEST_CASE_METHOD(rig, "CUDA tensors that need no kernel, or are not valid, get none") {
  cuda_host::pipeline host(kind::guard);
  const auto gpu = tv::attach(host.debug, card.stream);
  const float* const null = nullptr;
  gpu.activation("empty", tv::cuda_view(null, {0, 3}));
  gpu.activation("ids", tv::cuda_view(sound.outline().data(), tv::dtype::i32, {3}));
  gpu.activation("null", tv::cuda_view(null, {3}));
  gpu.loss(tv::cuda_view(null, {0}));
  host.debug.end_step();
  CHECK(host.seen.size() == 2);
  CHECK(host.snapshot().skipped_probes == 2);
  CHECK(calls_of("cudaLaunchKernel") + calls_of("cudaStreamSynchronize") == 0);
  CHECK(calls_of("cudaMemGetInfo") == 0);
}

TEST_CASE_METHOD(rig, "One CUDA watch serves requests in turn") {
  cuda_host::pipeline host(kind::guard);
  const auto gpu = tv::attach(host.debug, card.stream);
  mock::gpu.calls.clear();
  for (const bool bad : {true, false}) {
    host.serve(bad ? "bad" : "good", [&](const tv::probe& request) {
      gpu.reattach(request);
      gpu.activation("x", bad ? spoilt : sound);
      CHECK(gpu.reattach(host.debug).stop == bad);
    });
  }
  CHECK(!host.debug.end_step().stop);
  CHECK(host.snapshot().findings.at(0).scope == "bad");
  CHECK(calls_of("cudaMalloc") == 0);
}

TEST_CASE_METHOD(rig, "A CUDA watch judges what is pending when it ends, and frees all it had") {
  cuda_host::pipeline host(kind::profiled);
  host.on_incident = [](tv::incident&) { throw std::runtime_error("from an action"); };
  const std::size_t blocks = mock::gpu.blocks.size();
  {
    const auto gpu = tv::attach(host.debug, card.stream);
    gpu.activation("first", spoilt);
    CHECK_THROWS_AS(gpu.gather(), std::runtime_error);
    host.debug.end_step();
    host.debug.end_step();
    const auto timer = gpu.time_op("op", "matmul");
    gpu.activation("second", spoilt);
  }
  CHECK(host.snapshot().findings.size() == 2);
  CHECK(mock::gpu.blocks.size() == blocks);
  CHECK(mock::gpu.events.empty());
  host.debug.end_step();
}
