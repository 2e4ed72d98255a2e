#include <csignal>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <limits>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/collect/dump.hpp>
#include <tensorvigil/collect/trace.hpp>
#include <tensorvigil/io/trace_reader.hpp>
#include <tensorvigil/tensorvigil.hpp>

#include "support/captured_log.hpp"
#include "support/npy_file.hpp"
#include "support/scratch_directory.hpp"

namespace tv = tensorvigil;
using fixture::contains;
using fixture::contents_of;

namespace {

using dumper = tv::pipeline<tv::backend::raw, tv::collect::dump>;
using printer = tv::pipeline<tv::backend::raw, tv::collect::fingerprints, tv::collect::trace>;
using names = std::set<std::string>;

constexpr float six[] = {1, 2, 3, 4, 5, 6};

struct fingerprint_list : tv::trace_listener {
  std::vector<std::optional<tv::fingerprint>> found;

  void on_tensor(const tv::tensor_event& event) override {
    found.push_back(event.stats.fingerprint);
  }
};

} // namespace

TEST_CASE("a dump has every tensor whole, and an index in the order of execution") {
  const fixture::scratch_directory folder;
  const dumper debug{tv::collect::dump{folder / "out"}};
  const tv::bfloat16 half = tv::bfloat16::nearest(1.5);
  debug.activation("z", tv::view(six, {3, 2}, {1, 3}), {.intermediate = true});
  debug.end_step();
  debug.gradient("../../a\"\n", tv::view(&half, {1}));
  debug.scope("r/1").parameter("z", std::vector<std::int32_t>{7});

  CHECK(folder.files() == names{"out/index.jsonl", "out/000000_z.npy", "out/000001_.._.._a__.npy",
                                "out/000002_z.npy"});
  CHECK(contents_of(folder / "out/index.jsonl") == R"({"schema":"tensorvigil/dump/1"}
{"name":"z","role":"activation","step":0,"file":"000000_z.npy","dtype":"f32"}
{"name":"../../a\"\u000a","role":"gradient","step":1,"file":"000001_.._.._a__.npy","dtype":"bf16"}
{"name":"z","role":"parameter","step":0,"file":"000002_z.npy","dtype":"i32","scope":"r/1"}
)");
  CHECK(contents_of(folder / "out/000000_z.npy") ==
        fixture::npy_file<float>("<f4", "(3, 2, )", {1, 4, 2, 5, 3, 6}));
}

TEST_CASE("a dump takes only the sites and steps that were asked for") {
  const fixture::scratch_directory folder;
  const dumper debug{tv::collect::dump{folder / "", "fc*|out", 1, 2}};
  for (int step = 0; step < 5; ++step) {
    for (const char* const name : {"fc1", "norm", "out"}) {
      debug.activation(name, six);
    }
    debug.end_step();
  }
  CHECK(debug.get<tv::collect::dump>().saved() == 4);
  const std::string index = contents_of(folder / "index.jsonl");
  CHECK(contains(index, R"("step":1,"file":"000000_fc1.npy")"));
  CHECK(contains(index, R"("step":2,"file":"000003_out.npy")"));
}

TEST_CASE("a dump leaves an earlier one as it is, and says where it went") {
  const fixture::scratch_directory folder;
  fixture::captured_log log;
  for (const char* const directory : {"out", "out/", "out/."}) {
    const dumper debug{tv::collect::dump{folder / directory}, log.sink()};
    debug.activation("x", six);
  }
  CHECK(folder.files() == names{"out/index.jsonl", "out/000000_x.npy", "out-2/index.jsonl",
                                "out-2/000000_x.npy", "out/dump-2/index.jsonl",
                                "out/dump-2/000000_x.npy"});
  CHECK(log.count("holds a dump") == 2);
  CHECK(log.count("out-2") == 1);
}

TEST_CASE("a forked child makes a dump of its own") {
  const fixture::scratch_directory folder;
  fixture::captured_log log;
  const dumper debug{tv::collect::dump{folder / "out"}, log.sink()};
  debug.activation("before", six);
  const pid_t child = fork();
  debug.activation(child == 0 ? "child" : "parent", six);
  if (child == 0) {
    _exit(0);
  }
  REQUIRE(waitpid(child, nullptr, 0) == child);
  CHECK(folder.files() == names{"out/index.jsonl", "out/000000_before.npy", "out/000001_parent.npy",
                                "out-2/index.jsonl", "out-2/000000_child.npy"});
  CHECK_FALSE(contains(contents_of(folder / "out/index.jsonl"), "child"));
}

TEST_CASE("a dump ends, with no gap, before it would pass the disk budget") {
  const fixture::scratch_directory folder;
  fixture::captured_log log;
  const dumper debug{tv::collect::dump{folder / ""}, tv::limits{.max_saved_bytes = 1000},
                     log.sink()};
  debug.activation("small", six);
  debug.activation("large", std::vector<float>(150));
  debug.activation("small", six);
  CHECK(folder.files() == names{"index.jsonl", "000000_small.npy"});
  CHECK(debug.get<tv::collect::dump>().lost() == 2);
  CHECK(log.count("The dump ends before \"large\"") == 1);
}

TEST_CASE("a dump that may not or cannot be written says so once") {
  const fixture::scratch_directory folder;
  std::ofstream(folder / "file") << "text";
  for (const bool hidden : {true, false}) {
    fixture::captured_log log;
    const dumper debug{tv::collect::dump{folder / (hidden ? "out" : "file/out")},
                       tv::limits{.statistics_only = hidden}, log.sink()};
    debug.activation("x", six);
    debug.activation("y", six);
    REQUIRE(log.messages.size() == 1);
    CHECK(contains(log.messages[0], hidden ? "statistics_only" : "Not a directory"));
    CHECK(debug.get<tv::collect::dump>().path().empty());
  }
  CHECK_FALSE(std::filesystem::exists(folder / "out"));
}

TEST_CASE("on a full disk, a dump's index still lists exactly its files") {
  const fixture::scratch_directory folder;
  fixture::captured_log log;
  const dumper debug{tv::collect::dump{folder / ""}, log.sink()};
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{200, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  for (const char* const name : {"a", "b", "c", "d"}) {
    debug.activation(name, six);
  }
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);

  CHECK(log.messages.size() == 1);
  CHECK(folder.files() == names{"index.jsonl", "000000_a.npy", "000001_b.npy"});
  CHECK(contents_of(folder / "index.jsonl").ends_with("b.npy\",\"dtype\":\"f32\"}\n"));
}

TEST_CASE("a trace carries the fingerprint of every tensor, unless values are private") {
  std::vector<float> values(600);
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = i % 7 == 0 ? -std::numeric_limits<float>::infinity() : static_cast<float>(i);
  }
  const tv::view turned(values.data(), {20, 30}, {1, 20});
  for (const bool hidden : {false, true}) {
    const fixture::scratch_directory folder;
    {
      const printer debug{tv::collect::trace{folder / "run"},
                          tv::limits{.statistics_only = hidden}};
      debug.activation("inner", turned, {.intermediate = true});
      debug.activation("x", turned);
      debug.gradient("w", turned);
      debug.parameter("w", turned);
    }
    fingerprint_list read;
    REQUIRE_FALSE(tv::read_trace(folder / "run", read));
    CHECK(read.found == std::vector(4, hidden ? std::nullopt : tv::fingerprint_of(turned)));

    std::string text = contents_of(folder / "run");
    if (const std::size_t at = text.find("\"fingerprint\""); !hidden) {
      CHECK(text.find('}', at) - at < 512);
      text[at + 30] = '!';
      std::ofstream(folder / "bad") << text;
      const auto failed = tv::read_trace(folder / "bad", read);
      CHECK(contains(failed ? failed->message() : "", "base64"));
    }
  }
}
