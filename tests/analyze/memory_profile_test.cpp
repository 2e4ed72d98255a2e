#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <list>
#include <map>
#include <memory_resource>
#include <random>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <catch2/catch_approx.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <tensorvigil/act/log_warning.hpp>
#include <tensorvigil/analyze/memory_profile.hpp>
#include <tensorvigil/analyze/tracked_allocator.hpp>
#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/detect/memory_leak.hpp>
#include <tensorvigil/pipeline/pipeline.hpp>

#include "support/captured_log.hpp"
#include "support/only_finding.hpp"

namespace tv = tensorvigil;

namespace {

struct last_scalars {
  static constexpr auto kind = tv::policy_kind::collector;

  std::map<std::string, double> values;

  void on_scalar(const tv::scalar_event& event) {
    values[std::string(event.site.name)] = event.value;
  }
};

using category = tv::memory_category;
using debugger = tv::pipeline<tv::backend::raw, tv::detect::memory_leak, last_scalars,
                              tv::on<tv::memory_profile, tv::act::log_warning>>;

constexpr std::uint64_t kib = 1024;
constexpr std::uint64_t mib = 1024 * kib;

const void* at(std::uintptr_t address) {
  return reinterpret_cast<const void*>(address); // NOLINT(performance-no-int-to-ptr): never read
}

/// A program whose blocks are only addresses.
struct program {
  explicit program(const tv::memory_profile& settings = {}, const tv::debug_config& config = {})
      : debug(settings, config, log.sink()) {}

  const void* allocate(std::uint64_t bytes, const tv::memory_tag& tag) {
    debug.allocated(at(next += 64), bytes, tag);
    return at(next);
  }

  /// Each request makes one probe and ends no step.
  void serve(int requests, const auto& handle) {
    for (int id = 0; id < requests; ++id) {
      const auto request = debug.scope(id);
      handle(id);
      request.scalar("latency", 1);
    }
  }

  void train(int steps, const auto& step) {
    for (int index = 0; index < steps; ++index) {
      step(index);
      debug.end_step();
    }
  }

  [[nodiscard]] tv::memory_result result() const {
    return debug.get<tv::memory_profile>().result();
  }

  /// As "low a, medium a".
  [[nodiscard]] std::string said() const {
    std::string all;
    for (const tv::finding& found : debug.snapshot().findings) {
      constexpr const char* levels[] = {"info ", "low ", "medium ", "high ", "critical "};
      tv::detail::append(
          all, {all.empty() ? "" : ", ", levels[static_cast<int>(found.severity)], found.site});
    }
    return all;
  }

  fixture::captured_log log;
  debugger debug;
  std::uintptr_t next = 0;
};

} // namespace

TEST_CASE("live bytes, peaks and what was live then agree with a copy made at each peak") {
  using owner = std::pair<std::string, std::string>; // a device and a name
  std::minstd_rand random(GENERATE(1U, 2U, 3U));
  program run;
  std::map<std::pair<std::string, std::uintptr_t>, std::pair<std::string, std::uint64_t>> blocks;
  std::map<owner, std::uint64_t> live;
  std::map<std::string, std::uint64_t> total;
  std::map<std::string, std::uint64_t> peak;
  std::map<std::string, std::map<owner, std::uint64_t>> at_peak;
  std::uint64_t unknown = 0;
  for (int event = 0; event < 4000; ++event) {
    // Few addresses, so that they are used again, freed twice, and shared between devices.
    const std::string device = random() % 2 == 0 ? "" : "cuda:0";
    const std::uintptr_t address = 64 * (1 + random() % 300);
    const auto old = blocks.extract({device, address});
    if (old) {
      live[{device, old.mapped().first}] -= old.mapped().second;
      total[device] -= old.mapped().second;
    }
    if (random() % 2 == 0) {
      run.debug.freed(at(address), device);
      unknown += old ? 0U : 1U;
      continue;
    }
    const std::size_t which = random() % 6;
    const std::string name = std::to_string(which);
    const std::uint64_t bytes = 1 + random() % 5000;
    run.debug.allocated(at(address), bytes, {name, static_cast<category>(which / 2), device});
    blocks[{device, address}] = {name, bytes};
    live[{device, name}] += bytes;
    total[device] += bytes;
    if (total[device] > peak[device]) {
      peak[device] = total[device];
      at_peak[device] = live;
    }
  }

  const tv::memory_result report = run.result();
  CHECK(report.unknown_frees == unknown);
  CHECK_FALSE(report.estimated);
  REQUIRE(report.owners.size() == 12);
  for (const tv::memory_use& each : report.owners) {
    const owner key{each.device, each.owner.value_or("")};
    CHECK(each.live_bytes == live[key]);
    CHECK(each.bytes_at_peak == at_peak[each.device][key]);
  }
  for (const tv::device_memory& each : report.devices) {
    const std::string& device = each.total.device;
    CHECK(each.total.live_bytes == total[device]);
    CHECK(each.total.peak_bytes == peak[device]);
    const auto tensors = std::ranges::find(each.categories, category::tensor, //
                                           &tv::memory_use::category);
    CHECK(tensors->bytes_at_peak ==
          at_peak[device][{device, "2"}] + at_peak[device][{device, "3"}]);
  }
}

TEST_CASE("the table gives the peak, the sizes and the churn") {
  program run;
  run.allocate(3 * mib, {"fc", category::weights});
  run.train(3, [&](int step) { run.debug.freed(run.allocate(step == 1 ? mib : 512, {})); });
  const tv::memory_result report = run.result();
  CHECK(report.devices.at(0).sizes == std::array<std::uint64_t, 6>{2, 0, 0, 0, 2, 0});
  CHECK(report.owners.at(0).churn == 0);
  CHECK(report.owners.at(1).churn == 1);
  const tv::analysis table = report.to_analysis();
  CHECK(table.headline == "The peak on the host was 4 MiB, in step 1: weights 3 MiB, other 1 MiB. "
                          "It now holds 3 MiB.");
  CHECK(table.rows.size() == 5);
  CHECK(table.rows.at(2).size() == table.columns.size());
  CHECK(std::get<std::string>(table.rows.at(2).at(0)) == "(untagged)");
#ifdef __linux__
  CHECK(report.resident_bytes > mib);
#endif
}

TEST_CASE("live bytes are each step's scalars, and stand in for a host that gives no usage") {
  program run;
  const auto& seen = run.debug.get<last_scalars>().values;
  run.allocate(100, {});
  run.allocate(20, {.device = "cuda:0"});
  run.debug.end_step();
  CHECK(seen.at("memory.live_bytes") == 120);
  CHECK(seen.at("memory.cuda:0.live_bytes") == 20);
  CHECK(seen.at("memory_usage") == 120);
  run.debug.memory_usage(7);
  run.debug.end_step();
  CHECK(seen.at("memory_usage") == 7);
}

TEST_CASE("blocks that outlive their requests are a leak, with its rate and owner") {
  program run;
  std::minstd_rand random(1);
  run.allocate(4096 * mib, {"outputs"}); // there from the start, and no part of the growth
  run.serve(1300, [&](int /*id*/) {
    const void* const scratch = run.allocate(1 + random() % mib, {"outputs"});
    run.allocate(4 * kib, {"outputs"});
    run.allocate(100, {"labels"});
    run.debug.freed(scratch);
    run.debug.memory_usage(run.next * 100);
  });
  REQUIRE(run.said() == "low outputs, medium outputs");
  const tv::finding found = run.debug.snapshot().findings.back();
  CHECK(found.kind == "memory_leak");
  CHECK(found.measured("bytes_per_request") == 4 * kib + 100);
  CHECK(fixture::contains(found.message, "4 KiB a request"));
  CHECK(fixture::contains(found.message, "With \"labels\""));
  CHECK(run.result().owners.at(0).growth_per_request == 4 * kib);
}

TEST_CASE("a leak is found however the program marks its time") {
  program run;
  const auto leak = [&](int /*index*/) { run.allocate(kib, {"kept"}); };
  SECTION("in steps") {
    run.train(200, leak);
    CHECK(fixture::only_finding(run.debug).measured("bytes_per_step") == kib);
    CHECK(run.result().owners.at(0).growth_per_step == kib);
  }
  SECTION("in requests of many steps") {
    for (int id = 0; id < 100; ++id) {
      const auto request = run.debug.scope(id);
      leak(id);
      for (int token = 0; token < 40; ++token) {
        request.end_step();
      }
    }
    CHECK(fixture::only_finding(run.debug).measured("bytes_per_request") == kib);
  }
  SECTION("once in 400 requests") {
    run.serve(3000, [&](int id) { id % 400 == 0 ? leak(id) : void(); });
    CHECK(run.said() == "low kept");
  }
  SECTION("with an owner for each request") {
    run.serve(200, [&](int id) { run.allocate(kib, {std::to_string(id), category::buffer}); });
    CHECK(run.said() == "low memory.buffer");
  }
  SECTION("in requests that make no call, where it can only be logged") {
    for (int id = 0; id < 200; ++id) {
      const auto request = run.debug.scope(id);
      leak(id);
    }
    CHECK(run.log.count("\"kept\" holds ever more memory") == 1);
    CHECK(run.result().to_analysis().findings.size() == 1);
  }
}

TEST_CASE("a leak that begins later is another finding") {
  program run;
  run.train(500, [&](int step) {
    run.allocate(mib, {"first"});
    step > 300 ? void(run.allocate(kib, {"second"})) : void();
  });
  CHECK(run.said() == "low first, low second");
}

TEST_CASE("growth is High past the allowance, and Medium past the time that a cache may take") {
  program run({.config = {.leak_detection_threshold_secs = 0}, .allowance = 400 * mib});
  const category tag = GENERATE(category::tensor, category::cache);
  run.train(500, [&](int /*step*/) { run.allocate(mib, {"a", tag}); });
  CHECK(run.said() == (tag == category::cache ? "high a" : "low a, medium a, high a"));
}

TEST_CASE("caches that fill are at most Low") {
  program run;
  std::minstd_rand random(GENERATE(1U, 2U, 3U));
  SECTION("one that evicts") {
    std::deque<const void*> entries;
    run.serve(3000, [&](int /*id*/) {
      entries.push_back(run.allocate(1 + random() % (64 * kib), {"a"}));
      if (entries.size() > 1024) {
        run.debug.freed(entries.front());
        entries.pop_front();
      }
    });
  }
  SECTION("one that has ever more hits") {
    std::vector<bool> held(2000);
    run.serve(3000, [&](int /*id*/) {
      if (const std::size_t key = random() % held.size(); !held[key]) {
        held[key] = run.allocate(16 * kib, {"a"}) != nullptr;
      }
    });
  }
  SECTION("one that is copied into ever larger blocks") {
    const void* keys = nullptr;
    run.serve(2000, [&](int id) {
      const auto rows = static_cast<std::uint64_t>(id) + 1;
      run.debug.freed(std::exchange(keys, run.allocate(rows * 16 * kib, {"a"})));
    });
  }
  CHECK(run.said() == "low a");
}

TEST_CASE("a tagged cache raises nothing within the allowance, nor does a small one beside it") {
  program run;
  const void* index = nullptr;
  run.train(300, [&](int step) {
    run.allocate(mib, {"kv", category::cache});
    run.debug.freed(std::exchange(index, run.allocate(8 + 8 * static_cast<unsigned>(step), {})));
  });
  CHECK(run.said().empty());
  CHECK(run.result().owners.at(0).growth_per_step == mib);
}

TEST_CASE("what a request has allocated is no leak until the request has ended") {
  const category tag = GENERATE(category::cache, category::tensor);
  const bool frees = GENERATE(true, false);
  program run;
  for (int id = 0; id < 8; ++id) {
    const auto request = run.debug.scope(id);
    std::vector<const void*> blocks;
    for (int token = 0; token < 200; ++token) {
      request.allocated(blocks.emplace_back(at(run.next += 64)), 8 * mib, {"kv", tag});
      request.end_step();
    }
    CHECK((id != 0 || run.said().empty()));
    for (const void* const each : blocks) {
      frees ? run.debug.freed(each) : void();
    }
  }
  CHECK(run.said() == (frees ? "" : "high kv"));
}

TEST_CASE("a history that each request copies into a larger block grows") {
  program run;
  for (std::uintptr_t id = 1; id < 200; ++id) {
    const auto request = run.debug.scope(id);
    request.allocated(at(id + 1), id * mib, {"history"});
    request.freed(at(id));
    request.scalar("latency", 1);
  }
  CHECK(run.said() == "low history");
}

TEST_CASE("owners that hold nothing make room for a leak, and for no owner that matters") {
  program run;
  run.debug.freed(run.allocate(64 * mib, {"loader"}));
  run.allocate(8, {"weights"});
  run.serve(9000, [&](int id) {
    run.debug.freed(run.allocate(100, {std::to_string(id)}));
    id >= 8800 ? void(run.allocate(kib, {"history"})) : void();
  });
  CHECK(run.said() == "low history");
  const tv::memory_result report = run.result();
  CHECK(report.owners.size() == 4096);
  CHECK(report.owners.at(0).live_bytes == 200 * kib);
  CHECK(report.owners.at(1).owner == "loader");
  CHECK(std::ranges::count(report.owners, "weights", &tv::memory_use::owner) == 1);
  CHECK(report.notes.at(0).ends_with(": 4907."));
}

TEST_CASE("the headline is of the device with the highest peak") {
  program run;
  run.allocate(kib, {});
  run.allocate(mib, {.device = "cuda:0"});
  CHECK(run.result().to_analysis().headline.starts_with("The peak on \"cuda:0\" was 1 MiB"));
}

TEST_CASE("weights, optimiser state and batches of any size raise nothing") {
  for (unsigned seed = 1; seed <= 10; ++seed) {
    program run;
    std::minstd_rand random(seed);
    const void* loss = nullptr;
    run.allocate(2048 * mib, {"fc", category::weights});
    run.train(600, [&](int step) {
      const void* const hidden = run.allocate((1 + random() % 64) * mib, {"fc"});
      run.debug.freed(std::exchange(loss, run.allocate((1 + random() % 64) * kib, {"loss"})));
      step == 20 ? void(run.allocate(4096 * mib, {"adam"})) : void();
      run.debug.freed(hidden);
    });
    CHECK(run.said().empty());
  }
}

TEST_CASE("growth that no reported block accounts for is found once, with no owner") {
  program run;
  run.allocate(mib, {"fc", category::weights});
  run.train(200, [&](int step) { run.debug.memory_usage(static_cast<std::uint64_t>(step) * mib); });
  const tv::finding found = fixture::only_finding(run.debug);
  CHECK(found.detector == "memory_profile");
  CHECK(found.site == "memory_usage");
  CHECK(found.measured("bytes_per_step") == mib);
}

#if defined(__linux__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
TEST_CASE("a leak shows in the resident size") {
  constexpr std::uint64_t bytes = 256 * kib;
  program run({.config = {.sampling_interval_ms = 0}, .allowance = 128 * mib});
  // What earlier tests freed is still resident, and is used first.
  std::list<std::string> kept;
  while (run.said().empty() && kept.size() < 4000) {
    run.train(16, [&](int /*step*/) { kept.emplace_back(bytes, 'x'); });
  }
  CHECK(run.said() == "low memory.resident_bytes");
}
#endif

TEST_CASE("with more blocks than records, large ones stay exact and the rest are estimated") {
  program run({.config = {.max_allocation_records = 1000}});
  std::vector<const void*> blocks{run.allocate(mib, {"large"})};
  run.serve(200, [&](int /*id*/) {
    for (int i = 0; i < 100; ++i) {
      blocks.push_back(run.allocate(100, {"small"}));
    }
  });
  const tv::memory_result report = run.result();
  CHECK(report.estimated);
  CHECK(run.said() == "low small");
  // Three standard deviations of a sample of 500.
  CHECK(static_cast<double>(report.owners.at(0).live_bytes) == Catch::Approx(2e6).epsilon(0.14));
  CHECK(report.owners.at(1).live_bytes == mib);
  for (const void* const each : blocks) {
    run.debug.freed(each);
  }
  CHECK(run.result().devices.at(0).total.live_bytes == 0);
  CHECK(run.result().devices.at(0).total.live_blocks == 0);
}

TEST_CASE("owners and devices are bounded, and impossible blocks are left out") {
  program run;
  for (int i = 0; i < 5000; ++i) {
    run.allocate(8, {std::to_string(i)});
  }
  for (int i = 0; i < 70; ++i) {
    run.allocate(8, {.device = std::to_string(i)});
  }
  run.allocate(~std::uint64_t{0}, {});
  const tv::memory_result report = run.result();
  CHECK(report.devices.size() == 64);
  CHECK(report.owners.size() == 4096 + 64);
  CHECK(report.notes.at(1).starts_with("8 blocks are left out"));
}

TEST_CASE("a large buffer that is made in an inner loop is churn") {
  const bool asked = GENERATE(true, false);
  const int times = GENERATE(2, 40);
  program run({.config = {.enable_gc_pressure_analysis = asked}});
  run.train(40, [&](int /*step*/) {
    for (int i = 0; i < times; ++i) {
      run.debug.freed(run.allocate(2 * mib, {"scratch"}));
      run.debug.freed(run.allocate(mib - 1, {"small"}));
    }
  });
  REQUIRE(run.said() == (asked && times == 40 ? "low scratch" : ""));
  for (const tv::finding& found : run.debug.snapshot().findings) {
    CHECK(found.kind == "memory_churn");
    CHECK(found.measured("churned_bytes") == 80 * mib);
  }
}

TEST_CASE("fragmentation is known only from the largest free block") {
  program run;
  run.train(50, [&](int /*step*/) {
    run.debug.capacity({"untold", 100 * mib, 40 * mib});
    run.debug.capacity({"absurd", 100 * mib, 40 * mib, 50 * mib});
    run.debug.capacity({"full", 100 * mib, 2 * mib, kib});
    run.debug.capacity({"whole", 100 * mib, 40 * mib, 30 * mib});
    run.debug.capacity({"pool", 100 * mib, 40 * mib, 10 * mib});
  });
  const tv::finding found = fixture::only_finding(run.debug);
  CHECK(found.site == "memory.pool");
  CHECK(found.measured("fragmentation") == 0.75);
  const tv::memory_result report = run.result();
  CHECK(report.fragmentation.size() == 3);
  CHECK(report.fragmentation.at(1).latest == 0.25);
  CHECK(report.notes.at(0).starts_with("Some capacities were left out"));
}

TEST_CASE("a configuration switches the profile off, or its parts") {
  tv::debug_config config;
  const auto leak = [&] {
    program run({}, config);
    run.train(200, [&](int /*step*/) { run.allocate(kib, {"kept"}); });
    run.debug.capacity({"", mib, mib, kib});
    CHECK(run.said().empty());
    CHECK(run.debug.interest().allocations == +config.enable_memory_profiling);
    return run.result();
  };
  SECTION("all of it") {
    config.enable_memory_profiling = false;
    CHECK(leak().notes == std::vector<std::string>{"enable_memory_profiling is off."});
  }
  SECTION("the ledger") {
    config.memory_profiling_config.enable_heap_tracking = false;
    CHECK(leak().devices.empty());
  }
  SECTION("the judgements") {
    config.memory_profiling_config = {.enable_leak_detection = false,
                                      .enable_pattern_analysis = false,
                                      .enable_fragmentation_monitoring = false};
    const tv::memory_result report = leak();
    CHECK(report.owners.at(0).live_bytes == 200 * kib);
    CHECK_FALSE(report.owners.at(0).churn);
    CHECK(report.fragmentation.empty());
  }
  SECTION("a limit that is impossible") {
    const program run({.config = {.max_allocation_records = 0}});
    CHECK(run.log.count("max_allocation_records must be above 0") == 1);
  }
}

TEST_CASE("the adaptors report what containers hold, from any thread") {
  program run;
  const auto live = [&] { return run.result().devices.at(0).total.live_bytes; };
  SECTION("a memory resource") {
    tv::tracked_resource resource(run.debug, {std::string(40, 'x'), category::cache});
    std::vector<std::pmr::vector<int>> kept;
    kept.reserve(4);
    {
      std::array<std::jthread, 4> threads;
      for (std::jthread& each : threads) {
        each = std::jthread([&own = kept.emplace_back(&resource)] {
          for (std::size_t size = 1; size <= 500; ++size) {
            own.reserve(size);
          }
        });
      }
    }
    CHECK(live() == 4 * kept[0].capacity() * sizeof(int));
    CHECK(run.result().owners.at(0).owner == std::string(40, 'x'));
  }
  SECTION("an allocator, through moves and swaps") {
    using tracked = tv::tracked_allocator<double>;
    std::vector<double, tracked> told(100, tracked(run.debug, {"rows"}));
    std::vector<double, tracked> untold(7);
    CHECK(told.get_allocator() != untold.get_allocator());
    told.swap(untold);
    const std::vector<double, tracked> copy = untold;
    CHECK(live() == 200 * sizeof(double));
    untold = std::move(told);
    CHECK(live() == 100 * sizeof(double));
  }
  SECTION("an allocator over another, for nodes") {
    std::array<std::byte, 1024> room{};
    std::pmr::monotonic_buffer_resource arena(room.data(), room.size());
    using tracked = tv::tracked_allocator<char, std::pmr::polymorphic_allocator<char>>;
    const std::list<char, tracked> letters(3, 'a', tracked(run.debug, {"nodes"}, &arena));
    CHECK(run.result().owners.at(0).live_blocks == 3);
    CHECK(std::ranges::count(room, std::byte{'a'}) >= 3);
  }
  CHECK(live() == 0);
}

TEST_CASE("with the pipeline off, the adaptors only pass calls on") {
  const tv::pipeline<tv::backend::raw, tv::when<false, tv::memory_profile>> off;
  CHECK(tv::tracked_allocator<int>(off) == tv::tracked_allocator<int>());
  std::array<int, 8> room{};
  std::pmr::monotonic_buffer_resource arena(room.data(), sizeof(room));
  tv::tracked_resource resource(off, {}, arena);
  CHECK(std::pmr::vector<int>(8, &resource).data() == room.data());
}
