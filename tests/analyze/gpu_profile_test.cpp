#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

#include <catch2/catch_approx.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <tensorvigil/analyze/gpu_profile.hpp>
#include <tensorvigil/analyze/memory_profile.hpp>
#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/pipeline/pipeline.hpp>

#include "support/captured_log.hpp"
#include "support/tensors.hpp"

namespace {

using Catch::Approx;
using enum tv::activity_kind;

constexpr std::uint64_t mega = 1'000'000;
constexpr std::uint64_t giga = 1000 * mega;

struct curves {
  static constexpr auto kind = tv::policy_kind::collector;

  std::map<std::string, std::vector<double>> values;

  void on_scalar(const tv::scalar_event& event) {
    values[std::string(event.site.name)].push_back(event.value);
  }
};

using debugger = tv::pipeline<tv::backend::raw, tv::on<tv::gpu_profile>, curves>;

static_assert(std::is_trivially_destructible_v<tv::gpu_profile>);
static_assert(
    std::is_empty_v<tv::pipeline<tv::backend::raw, tv::when<false, tv::on<tv::gpu_profile>>>>);

tv::gpu_result report_of(const debugger& debug) {
  return debug.get<tv::gpu_profile>().result();
}

bool has_note(const debugger& debug, const char* part) {
  return std::ranges::any_of(report_of(debug).notes, [&](const std::string& note) {
    return fixture::contains(note, part);
  });
}

/// Reports a card of 24 GB, with `used(step)` of them taken.
std::vector<tv::finding> fill_card(int steps, const std::function<long double(int)>& used) {
  const debugger debug;
  for (int step = 0; step < steps; ++step) {
    const long double free = std::max(24 - used(step), 0.0L);
    debug.capacity({"cuda:0", 24 * giga, static_cast<std::uint64_t>(free * giga)});
    debug.end_step();
  }
  return debug.snapshot().findings;
}

/// At about `rate` GB/s after 10 us of latency. One in twenty stalls.
void copy(const auto& debug, oracle::random_source& random, tv::activity_kind way, const char* name,
          std::uint64_t bytes, long double rate) {
  const long double noise = std::exp(0.15L * random.bell()) * (random.uniform() < 0.05L ? 6 : 1);
  const auto nanoseconds = static_cast<std::uint64_t>((10'000 + bytes / rate) * noise);
  debug.activity({way, name, nanoseconds, bytes, "cuda:0"});
}

void mixed_step(const debugger& debug) {
  debug.op({.name = "fc", .nanoseconds = 3 * mega, .device = "cuda:0"});
  debug.op({.name = "untimed", .device = "cuda:0"});
  debug.op({.name = "tokenize", .nanoseconds = 7 * mega});
  debug.activity({copy_to_device, "batch", mega, 20 * mega, "cuda:0"});
  debug.activity({copy_to_device, "of unknown size", mega, {}, "cuda:0"});
  debug.activity({copy_to_host, "logits", 2 * mega, 10 * mega, "cuda:0"});
  debug.activity({synchronization, "stream", 5 * mega, {}, "cuda:0"});
  debug.activity({synchronization, "lock", mega});
  debug.activity({input, "loader", 9 * mega});
  debug.capacity({"cuda:0", 10 * giga, 6 * giga});
  debug.capacity({"cuda:1", 10 * giga, giga, 250 * mega});
  debug.capacity({"", 10 * giga, 0});
  debug.end_step();
}

} // namespace

TEST_CASE("gpu_profile keeps each device's figures apart from the others' and the host's") {
  const debugger debug;
  for (int step = 0; step < 10; ++step) {
    mixed_step(debug);
  }
  debug.capacity({"cuda:1", 10 * giga, 9 * giga});
  const tv::gpu_result report = report_of(debug);
  REQUIRE(report.devices.size() == 2);
  const tv::device_profile& full = report.devices[0];
  CHECK(full.name == "cuda:1");
  CHECK(full.headroom->free == giga);
  CHECK(full.headroom->pressure() == tv::memory_pressure::high);
  CHECK(full.fragmentation == 0.75);
  CHECK(!full.ops.seconds());
  const tv::device_profile& busy = report.devices[1];
  CHECK(busy.headroom->pressure() == tv::memory_pressure::low);
  CHECK(!busy.fragmentation);
  CHECK(*busy.ops.seconds() == Approx(0.03));
  CHECK(*busy.waits.seconds() == Approx(0.05));
  CHECK(*busy.copies().seconds() == Approx(0.04));
  CHECK(*busy.to_device.bytes_per_second() == Approx(20e9));
  CHECK(*busy.to_host.bytes_per_second() == Approx(5e9));
  CHECK(!busy.on_device.bytes_per_second());
  CHECK(*report.host_ops.seconds() == Approx(0.07));
  CHECK(*report.other_waits.seconds() == Approx(0.01));
  CHECK(report.notes.empty());
  CHECK(debug.snapshot().findings.empty());

  const tv::analysis table = report.to_analysis();
  CHECK(table.headline ==
        "2 devices in 10 steps. At its fullest, \"cuda:1\" had 953.7 MiB of 9.313 GiB free.");
  REQUIRE(table.rows.size() == 3);
  for (const auto& row : table.rows) {
    CHECK(row.size() == table.columns.size());
  }
  CHECK(std::get<std::string>(table.rows[0][2]) == "high");
  CHECK(std::holds_alternative<std::monostate>(table.rows[0][3]));
  CHECK(std::get<double>(table.rows[2][3]) == Approx(0.07));

  const auto& gauges = debug.get<curves>().values;
  CHECK(gauges.size() == 4);
  CHECK(gauges.at("gpu.cuda:1.free_bytes") == std::vector<double>(10, 1e9));
  CHECK(gauges.at("gpu.cuda:0.op_seconds").back() == Approx(0.003));
  CHECK(gauges.at("gpu.cuda:0.wait_seconds").back() == Approx(0.005));
}

TEST_CASE("gpu_profile warns of a device that is running out, in time and with the rate") {
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    oracle::random_source random(seed);
    const auto findings =
        fill_card(600, [&](int step) { return 12 + 0.02L * step + 0.1L * random.uniform(); });
    REQUIRE(findings.size() == 2);
    CHECK(findings[0].kind == "memory_pressure");
    CHECK(findings[0].severity == tv::severity::medium);
    CHECK(findings[1].severity == tv::severity::high);
    CHECK(*findings[0].measured("bytes_per_step") == Approx(20e6).epsilon(0.1));
    CHECK(static_cast<double>(findings[0].step) + *findings[0].measured("steps_left") ==
          Approx(600).margin(25));
  }
  // A pool that takes 20 MB every 50 steps.
  CHECK(!fill_card(2000, [](int step) { return 22 + 0.02L * std::floor(step / 50.0L); }).empty());
}

TEST_CASE("gpu_profile goes by steps, however often a capacity is reported") {
  const unsigned reports = GENERATE(1U, 2U, 4U);
  const unsigned every = GENERATE(1U, 10U);
  const bool requests = GENERATE(false, true); // that end no step
  const debugger debug;
  for (std::uint64_t step = 0; step < 200; ++step) {
    for (unsigned i = 0; i < reports && step % every == 0; ++i) {
      debug.capacity({"cuda:0", 80 * giga, 12 * giga - step * 30 * mega});
    }
    requests ? void(debug.scope(step)) : void(debug.end_step());
  }
  const auto findings = debug.snapshot().findings;
  REQUIRE(findings.size() == 1);
  CHECK(*findings[0].measured("bytes_per_step") == Approx(30e6));
  CHECK(fixture::contains(findings[0].message, "28.61 MiB a step"));
}

TEST_CASE("gpu_profile leaves a device's pressure to the leak that explains it") {
  const auto pressures = [](const char* device, std::uint64_t leaked, std::uint64_t allowance) {
    const tv::pipeline<tv::backend::raw, tv::on<tv::memory_profile>, tv::on<tv::gpu_profile>> debug{
        tv::memory_profile{.allowance = allowance}};
    const std::vector<char> addresses(600);
    for (std::uint64_t step = 0; step < addresses.size(); ++step) {
      debug.allocated(&addresses[step], leaked, {.owner = "history", .device = device});
      debug.scope(step).capacity({"cuda:0", 80 * giga, 20 * giga - step * 30 * mega});
    }
    std::vector<tv::finding> all = debug.snapshot().findings;
    std::erase_if(all, [](const tv::finding& each) { return each.kind != "memory_pressure"; });
    return all;
  };
  CHECK(pressures("cuda:0", 30 * mega, giga).empty());
  CHECK(pressures("", 30 * mega, giga).size() == 2);
  CHECK(pressures("cuda:0", mega, mega).size() == 2);
  const auto worse = pressures("cuda:0", 30 * mega, 100 * giga);
  REQUIRE(worse.size() == 2);
  CHECK(fixture::contains(worse[0].advice, "\"history\""));
}

TEST_CASE("gpu_profile is silent about a device that is full on purpose") {
  CHECK(fill_card(1200, [](int) { return 23.9L; }).empty());
  CHECK(fill_card(1200, [](int step) { return 23.5L * (1 - std::exp(-step / 6.0L)); }).empty());
  CHECK(fill_card(1200, [](int step) { return 2 + 0.01L * std::min(step, 1000); }).empty());
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    // A caching allocator keeps the most that any batch needed; a neighbour comes and goes.
    oracle::random_source random(seed);
    long double cached = 0;
    CHECK(fill_card(300, [&](int) {
            cached = std::max(cached, 19 + 1.2L * random.bell());
            return cached + (seed % 2 == 0 ? 0 : 0.5L * random.uniform());
          }).empty());
  }
}

TEST_CASE("gpu_profile finds repeated round trips, as one cause") {
  const debugger debug;
  for (int step = 0; step < 30; ++step) {
    debug.op({.name = "fc", .nanoseconds = 6 * mega, .device = "cuda:0"});
    for (const char* name : {"scores", "mask"}) {
      debug.activity({copy_to_host, name, mega, 4096, "cuda:0"});
      debug.activity({copy_to_device, name, mega, 4096, "cuda:0"});
    }
    debug.end_step();
  }
  const auto findings = debug.snapshot().findings;
  REQUIRE(findings.size() == 1);
  CHECK(findings[0].kind == "round_trips");
  CHECK(findings[0].site == "scores");
  CHECK(findings[0].step == 7);
  CHECK(findings[0].echo_sites == std::vector<std::string>{"mask"});
  CHECK(*findings[0].measured("share") == Approx(0.2).epsilon(0.05));
  CHECK(report_of(debug).devices[0].round_trips == 60);
}

TEST_CASE("gpu_profile follows round trips across requests") {
  const debugger debug;
  SECTION("that overlap") {
    const auto first = debug.scope(1);
    const auto second = debug.scope(2);
    for (int step = 0; step < 100; ++step) {
      for (const tv::activity_kind way : {copy_to_host, copy_to_device}) {
        first.activity({way, "h", mega, 64, "cuda:0"});
        second.activity({way, "h", mega, 64, "cuda:0"});
      }
      first.end_step();
      second.end_step();
    }
    CHECK(report_of(debug).devices.at(0).round_trips == 200);
    CHECK(debug.snapshot().findings.size() == 1);
  }
  SECTION("that follow each other") {
    const int every = GENERATE(1, 2, 100);
    const bool ends_steps = GENERATE(false, true);
    for (int id = 0; id < 1000; ++id) {
      const auto request = debug.scope(id);
      if (id % every == 0) {
        request.activity({copy_to_host, "h", mega, 64, "cuda:0"});
        request.activity({copy_to_device, "h", mega, 64, "cuda:0"});
      }
      ends_steps ? void(request.end_step()) : void();
    }
    CHECK(debug.snapshot().findings.size() == (every == 1 ? 1 : 0));
  }
}

TEST_CASE("round trips that begin late have their share of those steps") {
  const bool timed_ops = GENERATE(false, true);
  const debugger debug;
  for (int step = 0; step < 120; ++step) {
    if (step >= 100) {
      debug.activity({copy_to_host, "h", mega, 64, "cuda:0"});
      debug.activity({copy_to_device, "h", mega, 64, "cuda:0"});
    }
    timed_ops ? debug.op({.name = "fc", .nanoseconds = 2 * mega, .device = "cuda:0"})
              : debug.step_time(step >= 100 ? 0.004 : 0.002);
    debug.end_step();
  }
  CHECK(debug.snapshot().findings.at(0).measured("share").value_or(0) == Approx(0.5));
}

TEST_CASE("gpu_profile takes a healthy loop's copies for neither round trips nor slow") {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    oracle::random_source random(seed);
    const debugger debug;
    const auto other = debug.scope("other");
    for (int step = 0; step < 200; ++step) {
      copy(debug, random, copy_to_device, "batch", 64 * mega, 24);
      copy(debug, random, copy_to_device, "labels", 2 * mega, 20);
      copy(debug, random, copy_to_device, "token", 4, 24); // it came down in the last step
      copy(debug, random, copy_to_host, "token", 4, 24);
      copy(debug, random, copy_on_device, "cache", 64 * mega, 700);
      copy(debug, random, copy_to_host, "slot", 64, 24);
      copy(other, random, copy_to_device, "slot", 64, 24);
      if (step % 20 == 0) {
        copy(debug, random, copy_to_host, "checkpoint", 64 * mega, 24);
        copy(debug, random, copy_to_device, "checkpoint", 64 * mega, 24);
      }
      debug.end_step();
      other.end_step();
    }
    CHECK(debug.snapshot().findings.empty());
    CHECK(report_of(debug).devices[0].round_trips == 10);
  }
}

TEST_CASE("gpu_profile finds a copy that is far slower than another, or than the stated link") {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    oracle::random_source random(seed);
    const debugger compared;
    const debugger alone;
    const debugger stated{tv::gpu_profile{.link_bytes_per_second = 24e9}};
    for (int step = 0; step < 100; ++step) {
      copy(compared, random, copy_to_device, "pinned", 64 * mega, 24);
      for (const debugger* each : {&compared, &alone, &stated}) {
        copy(*each, random, copy_to_device, "pageable", 64 * mega, 4);
        each->end_step();
      }
    }
    CHECK(alone.snapshot().findings.empty());
    for (const debugger* each : {&compared, &stated}) {
      const auto findings = each->snapshot().findings;
      REQUIRE(findings.size() == 1);
      CHECK(findings[0].kind == "slow_copy");
      CHECK(findings[0].site == "pageable");
      CHECK(!findings[0].measured("share"));
    }
  }
}

TEST_CASE("Each setting of gpu_profile has its effect") {
  using config = tv::advanced_gpu_profiling_config;
  const auto run = [](const config& part, const std::function<void(const debugger&)>& check) {
    tv::debug_config given;
    given.advanced_gpu_profiling_config = part;
    const debugger debug{given};
    for (int step = 0; step < 64; ++step) {
      mixed_step(debug);
    }
    check(debug);
  };
  run({.enable_gpu_profiling = false}, [](const debugger& debug) {
    CHECK(report_of(debug).devices.empty());
    CHECK(debug.get<curves>().values.empty());
  });
  run({.device_count = 4},
      [](const debugger& debug) { CHECK(has_note(debug, "is 4, but only 2 reported")); });
  run({.enable_memory_profiling = false},
      [](const debugger& debug) { CHECK(!report_of(debug).devices.at(0).headroom); });
  run({.enable_kernel_profiling = false},
      [](const debugger& debug) { CHECK(report_of(debug).devices.at(1).ops.count == 0); });
  run({.enable_bandwidth_monitoring = false},
      [](const debugger& debug) { CHECK(report_of(debug).devices.at(1).copies().count == 0); });
  run({.max_tracked_allocations = 2},
      [](const debugger& debug) { CHECK(has_note(debug, "max_tracked_allocations names: 64.")); });
  run({.profiling_sampling_rate = 0.25}, [](const debugger& debug) {
    CHECK(report_of(debug).steps == 16);
    CHECK(report_of(debug).devices.at(1).ops.count == 16);
  });
  run({.enable_fragmentation_analysis = false},
      [](const debugger& debug) { CHECK(!report_of(debug).devices.at(0).fragmentation); });
}

TEST_CASE("gpu_profile says what it could not use") {
  fixture::captured_log log;
  const debugger debug{log.sink(), tv::gpu_profile{.link_bytes_per_second = -1}};
  CHECK(log.count("link_bytes_per_second must be") == 1);
  debug.capacity({"cuda:0", 0, 0});
  debug.capacity({"cuda:0", 10, 11});
  debug.capacity({"cuda:0", 10, 5, 6});
  CHECK(report_of(debug).to_analysis().headline == "No device was profiled.");
  CHECK(has_note(debug, "contradict each other: 3."));
  for (int device = 0; device < 70; ++device) {
    debug.activity({copy_to_host, "x", 0, giga, std::to_string(device)});
  }
  CHECK(!report_of(debug).devices[0].to_host.bytes_per_second());
  CHECK(has_note(debug, "64 devices: 6."));
  CHECK(has_note(debug, "no headroom figure"));
}
