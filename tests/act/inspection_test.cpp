#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdio>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/act/analyze_tensor.hpp>
#include <tensorvigil/act/break_interactive.hpp>
#include <tensorvigil/act/log_tensor.hpp>
#include <tensorvigil/act/save_tensor.hpp>
#include <tensorvigil/act/visualize_tensor.hpp>
#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/config/debug_config.hpp>
#include <tensorvigil/detect/non_finite.hpp>
#include <tensorvigil/pipeline/pipeline.hpp>

#include "support/captured_log.hpp"
#include "support/npy_file.hpp"
#include "support/poison.hpp"
#include "support/scratch_directory.hpp"

#if __has_include(<unistd.h>)
#include <unistd.h>
#endif

// The actions that look at a tensor, and the prompt.

namespace tv = tensorvigil;
using namespace fixture;

namespace {

using names = std::set<std::string>;

struct closer {
  void operator()(std::FILE* stream) const noexcept {
    std::fclose(stream);
  }
};
using file = std::unique_ptr<std::FILE, closer>;

struct looking {
  explicit looking(const tv::limits& bounds = {})
      : debug{log.sink(), bounds, tv::debug_config{.output_dir = folder / "out"}} {}

  scratch_directory folder;
  captured_log log;
  tv::pipeline<tv::backend::raw,
               tv::on<tv::detect::non_finite, tv::act::log_tensor, tv::act::analyze_tensor,
                      tv::act::visualize_tensor, tv::act::save_tensor>>
      debug;
};

using prompt_pipeline =
    tv::pipeline<tv::backend::raw, tv::on<tv::detect::non_finite, tv::act::break_interactive>>;

struct prompting {
  explicit prompting(const char* script, const char* at = "", const tv::limits& bounds = {})
      : debug{log.sink(), bounds, tv::debug_config{.output_dir = folder / "out"},
              tv::act::break_interactive{at, input.get(), output.get()}} {
    std::fputs(script, input.get());
    REQUIRE(std::fseek(input.get(), 0, SEEK_SET) == 0);
  }

  [[nodiscard]] std::string said() const {
    return contents_of(folder / "said");
  }

  /// The sites at which the prompt opened, each followed by a space.
  [[nodiscard]] std::string stops() const {
    const std::string all = said();
    const std::string lead = ": activation \"";
    std::string sites;
    for (auto at = all.find(lead); at != std::string::npos; at = all.find(lead, at)) {
      at += lead.size();
      sites += all.substr(at, all.find('"', at) - at) + " ";
    }
    return sites;
  }

  void run_model(int steps) {
    for (int step = 0; step < steps; ++step) {
      for (const char* name : {"a", "b.x.q", "b.x.k", "b.x", "b.y.q", "b", "c"}) {
        debug.activation(name, clean);
      }
      debug.end_step();
    }
  }

  scratch_directory folder;
  captured_log log;
  file input{std::fopen((folder / "typed").c_str(), "w+")};
  file output{std::fopen((folder / "said").c_str(), "w")};
  prompt_pipeline debug;
};

/// What the prompt says to one command about [[1, 2, 3], [4, NaN, 6]].
std::string reply_to(const std::string& command, const tv::limits& bounds = {}) {
  prompting run((command + "\ncontinue\n").c_str(), "", bounds);
  const six_floats values = poisoned();
  run.debug.activation("input", clean);
  run.debug.activation("fc1", tv::view(values.data(), {2, 3}));
  const std::string all = run.said();
  const std::string prompt = "(tensorvigil) ";
  const std::size_t first = all.find(prompt) + prompt.size();
  return all.substr(first, all.rfind(prompt) - first - 1);
}

} // namespace

TEST_CASE_METHOD(looking, "analyze_tensor gives figures, percentiles and the bad rows") {
  std::vector<float> values(404);
  for (std::size_t i = 0; i <= 400; ++i) {
    values[i] = static_cast<float>(i);
  }
  plant(values[401], poison::nan);
  plant(values[402], poison::nan);
  plant(values[403], poison::negative_infinity);
  debug.activation("x", tv::view(values.data(), {101, 4}));
  CHECK(log.count("count 404, nan_count 2, inf_count 1, zero_count 1") == 1);
  CHECK(log.count("min 0, max 400, abs_max 400, mean 200, stddev 115.8") == 1);
  CHECK(log.count("median 20") == 1);
  CHECK(log.count("-Inf: 1, the first at [100, 3]") == 1);
  CHECK(log.count("axis 0: 1 of 101 (100)") == 1);
  CHECK(log.count("axis 1: 3 of 4 (1-3)") == 1);
}

TEST_CASE_METHOD(looking, "visualize_tensor tells the kinds of bad value apart") {
  std::array<float, 8> values = {0, 1, 2, -3, 4, 0, 0, 0};
  plant(values[5], poison::nan);
  plant(values[6], poison::positive_infinity);
  plant(values[7], poison::negative_infinity);
  debug.activation("x", tv::view(values.data(), {2, 1, 4}));
  CHECK(log.count("\n  0 ·░▒▓\n  1 █N+-\n") == 1);
  CHECK(folder.files() ==
        names{"out/incidents/step-0_activation_x.npy", "out/incidents/step-0_activation_x.png"});
  const std::string png = contents_of(debug.get<tv::act::visualize_tensor>().last_path());
  CHECK(png.substr(12, 12) == std::string("IHDR\0\0\2\0\0\0\1\0", 12));
  CHECK(png.ends_with("IEND\xae\x42\x60\x82"));
}

TEST_CASE("one bad value among many stays marked") {
  std::vector<float> values(std::size_t{300} * 1000);
  plant(values.back(), poison::nan);
  const tv::view tensor(values.data(), {300, 1000});
  CHECK(contains(tv::detail::tensor_picture(tensor, 2, 4).text_map(true), "0 ····\n  150 ···N\n"));
  const auto image = tv::detail::tensor_picture(tensor, 256, 256).image(512);
  const std::size_t colour = static_cast<unsigned char>(image.pixels.back());
  CHECK(image.palette.substr(3 * colour, 3) == std::string("\0\xc0\0", 3));
  CHECK(std::count(image.pixels.begin(), image.pixels.end(), image.pixels.back()) == 25);

  plant(values[values.size() - 2], poison::positive_infinity);
  CHECK(contains(tv::detail::tensor_picture(tensor, 2, 4).text_map(true), "···*\n"));
}

TEST_CASE_METHOD(looking, "actions cope with rank 0, and say why a scalar gets nothing") {
  const six_floats values = poisoned();
  debug.scope(1).activation("x", tv::view(&values[4], {}));
  CHECK(log.count("\n  0 N\n") == 1);
  debug.loss(as_double(poison::nan));
  CHECK(log.count("it is not a tensor") == 3);
}

TEST_CASE("tensors and images share one disk budget") {
  looking run({.max_saved_bytes = 2 * (128 + sizeof(six_floats))});
  for (int id = 0; id < 4; ++id) {
    run.debug.scope(id).activation("x", poisoned());
  }
  CHECK(run.folder.files().size() == 2);
  CHECK(run.debug.get<tv::act::save_tensor>().over_budget() == 2);
  CHECK(run.debug.get<tv::act::visualize_tensor>().over_budget() == 4);
  CHECK(run.log.count("max_saved_bytes") == 1);
}

TEST_CASE("under statistics_only no action shows or stores a value, and each says so once") {
  looking run({.statistics_only = true});
  six_floats values = {7777, 7777, 7777, 7777, 0, 7777};
  plant(values[4], poison::nan);
  run.debug.scope(1).activation("x", values);
  run.debug.scope(2).activation("x", values);
  CHECK(run.log.count("7777") == 0);
  CHECK(run.log.count("mean 7680") == 4);
  CHECK(run.log.count("····N·") == 2);
  CHECK(run.log.count("statistics_only is set") == 4);
  CHECK(run.folder.files().empty());

  for (const char* command : {"print", "eval [0, 0]", "eval max of [0]", "save"}) {
    CHECK(contains(reply_to(command, {.statistics_only = true}), "statistics_only is set"));
  }
  CHECK(reply_to("eval mean", {.statistics_only = true}) == "3.25");
}

TEST_CASE("the prompt evaluates figures and slices") {
  const std::pair<const char*, const char*> cases[] = {
      {"eval mean", "3.2"},
      {"eval 1 + 2 * -max / (4 - 1e-0) - 1", "-4"},
      {"eval nan_count == 1 and not min >= 2", "true"},
      {"eval max < 6 or max != 6", "false"},
      {"eval 1 / 0 > 1 or count <= 6", "true"},
      {"eval mean of [:, -1]", "4.5"},
      {"eval max of activation fc1[0]", "3"},
      {"eval count of [1:1]", "0"},
      {"eval nan_count of input", "0"},
      {"eval [1, 1]", "\"fc1[1, 1]\" is f32 [].\n  []:  NaN"},
      {"print [..., ::-2]", "\"fc1[..., ::-2]\" is f32 [2, 2].\n  [0, 0]:  3  1\n  [1, 0]:  6  4"},
      {"p fc1[0, -2:99]", "\"fc1[0, -2:99]\" is f32 [2].\n  [0]:  2  3"}};
  for (const auto& [command, expected] : cases) {
    CHECK(reply_to(command) == expected);
  }
}

TEST_CASE("the prompt answers its other commands, and explains bad ones") {
  const std::pair<const char*, const char*> cases[] = {
      {"inspect", "NaN: 1, the first at [1, 1]"},
      {"inspect input", "At step 0, activation \"input\" is f32 [6]."},
      {"list", "\n> activation \"fc1\" f32 [2, 3], step 0, 1 non-finite"},
      {"help", "abs_max"},
      {"eval mean of input", "undefined"},
      {"eval not mean > 0 of [1, 1]", "undefined"},
      {"jump", "\"jump\" is no command"},
      {"step 3", "takes no arguments"},
      {"eval", "expected a number or a figure at the end"},
      {"eval meen", "\"meen\" is not one of step"},
      {"eval (max", "expected \")\""},
      {"eval max 1", "expected an operator at \"1\""},
      {"eval 1e999", "expected a finite number"},
      {"eval 1 < 2 < 3", "\"<\" takes numbers"},
      {"print [2]", "\"2\" is no index or start:stop:step for axis 0"},
      {"print [::0]", "is no index"},
      {"print [0, 0, 0]", "3 indices for the shape [2, 3]"},
      {"print input", "are gone"},
      {"print gradient fc1", "is no tensor"},
      {"break", "Error: write"},
      {"break line 12", "no line or function"},
      {"break x if max", "compare it"},
      {"delete 7", "no breakpoint 7"}};
  for (const auto& [command, expected] : cases) {
    const std::string reply = reply_to(command);
    INFO(command << ": " << reply);
    CHECK(contains(reply, expected));
  }
}

TEST_CASE("the prompt steps by the hierarchy of names") {
  prompting run("into\nstep\nout\ninto\nout\nstep\nout\nstep\ncontinue\n", "a");
  run.run_model(2);
  CHECK(run.stops() == "a b.x.q b.x.k b.x b.y.q b c a b ");
}

TEST_CASE("breakpoints have conditions and hit counts") {
  prompting run("delete 1\nbreak op q if step == 1 and median > 1\nbreak c\ndisable 3\nc\n"
                "c\nlist\nenable 3\nc\nexit\n",
                "a");
  run.run_model(3);
  CHECK(run.stops() == "a b.x.q b.y.q c ");
  CHECK(contains(run.said(), "2: op \"q\" if step == 1 and median > 1, hits: 2"));
  CHECK_FALSE(contains(run.said(), "End of input"));
}

TEST_CASE("a finding at a breakpoint opens the prompt once, which can save and stop") {
  prompting run("save [:2] to part.npy\r\nstop\n", "x");
  CHECK(run.debug.activation("x", poisoned()).stop);
  CHECK(run.stops() == "x ");
  CHECK(contents_of(run.folder / "out/part.npy") == npy_file<float>("<f4", "(2, )", {1, 2}));
}

TEST_CASE("at the end of input the prompt closes for good") {
  prompting run("", "*");
  run.run_model(2);
  CHECK(run.stops() == "a ");
  CHECK_FALSE(run.debug.status().stop);
}

#if __has_include(<unistd.h>)
TEST_CASE("the prompt does not wait on a standard input that is no terminal") {
  int ends[2] = {};
  REQUIRE(pipe(ends) == 0); // it stays open and silent, so a read would never return
  const int original = dup(STDIN_FILENO);
  dup2(ends[0], STDIN_FILENO);
  captured_log log;
  prompt_pipeline debug{log.sink()};
  debug.scope(1).activation("x", poisoned());
  debug.scope(2).activation("x", poisoned());
  dup2(original, STDIN_FILENO);
  for (const int descriptor : {original, ends[0], ends[1]}) {
    close(descriptor);
  }
  CHECK(log.count("standard input is not a terminal") == 1);
}
#endif
