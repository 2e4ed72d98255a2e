// Trains small networks, with faults and without, and scores what tensorvigil says about them.

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <exception>
#include <optional>
#include <string_view>
#include <tuple>

#include "dataset.hpp"
#include "score.hpp"

namespace faults {
namespace {

constexpr std::size_t widths[] = {24, 48};
constexpr std::string_view groups = "TIH"; // training, inference and healthy, as they are listed

constexpr const char* usage =
    "Usage: fault_suite [--seeds N] [--first-seed S] [--only PATTERN] [--replay PERCENT] "
    "[--verbose]\n"
    "--replay scores the replay of a trace that has PERCENT of the steps.\n"
    "PATTERN is a row (T5), a group (T, I or H), or a part of a scenario's description.\n";

struct options {
  unsigned seeds = 1;
  unsigned first_seed = 1;
  std::string_view only;
  std::optional<double> replay_rate;
  bool verbose = false;
};

bool read_number(std::string_view text, unsigned& out) {
  const char* const last = text.data() + text.size();
  const auto [end, error] = std::from_chars(last - text.size(), last, out);
  return error == std::errc() && end == last;
}

std::optional<options> parse(const std::vector<std::string_view>& arguments) {
  options out;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const std::string_view flag = arguments[i];
    const bool has_value = i + 1 < arguments.size();
    if (flag == "--verbose") {
      out.verbose = true;
    } else if (flag == "--only" && has_value) {
      out.only = arguments[++i];
    } else if (unsigned percent = 0; flag == "--replay" && has_value &&
                                     read_number(arguments[i + 1], percent) && percent <= 100) {
      out.replay_rate = percent / 100.0;
      ++i;
    } else if (!has_value || (flag != "--seeds" && flag != "--first-seed") ||
               !read_number(arguments[++i], flag == "--seeds" ? out.seeds : out.first_seed)) {
      return std::nullopt;
    }
  }
  return out.seeds == 0 ? std::nullopt : std::optional(out);
}

bool matches(const scenario& candidate, std::string_view pattern) {
  if (pattern.size() == 1 && groups.find(pattern) != std::string_view::npos) {
    return candidate.row.starts_with(pattern);
  }
  return candidate.row == pattern || candidate.description.find(pattern) != std::string::npos;
}

std::vector<scenario> select(std::string_view pattern) {
  std::vector<scenario> chosen;
  for (const auto& group : {numeric_faults(), learning_faults(), inference_faults(), checks(),
                            healthy_runs(), variations()}) {
    for (const scenario& each : group) {
      if (matches(each, pattern)) {
        chosen.push_back(each);
      }
    }
  }
  std::ranges::sort(chosen, {}, [](const scenario& each) {
    return std::tuple(groups.find(each.row.front()), std::stoi(each.row.substr(1)),
                      each.description);
  });
  return chosen;
}

void print_truth(const std::string& title, const outcome& truth) {
  std::fprintf(stderr, "%s%s:%s\n",
               truth.as_described ? "" : "GROUND TRUTH FAILED: ", title.c_str(),
               truth.measurements.c_str());
}

void print_run(const scenario& chosen, const setup& given, const watched_run& run) {
  std::string title = chosen.row + " " + chosen.description + ", seed " +
                      std::to_string(given.seed) + ", width " + std::to_string(given.width);
  if (run.truth.expected) {
    title += ", onset " + std::to_string(run.truth.expected->onset);
  }
  print_truth(title, run.truth);
  for (const tv::finding& found : run.findings) {
    std::fprintf(stderr, "  [%s %s] %s\n", std::string(name_of(found.severity)).c_str(),
                 found.kind.c_str(), tv::describe(found).c_str());
  }
}

int run_suite(const options& asked) {
  const std::vector<scenario> chosen = select(asked.only);
  if (chosen.empty()) {
    std::fprintf(stderr, "No scenario matches.\n%s", usage);
    return 2;
  }
  const digits::dataset data = digits::load(FAULT_SUITE_DIGITS);
  const outcome gradients = check_gradients(data);
  if (asked.verbose || !gradients.as_described) {
    print_truth("Backward passes against finite differences", gradients);
  }

  std::size_t untrue = gradients.as_described ? 0 : 1;
  std::size_t perfect = 0;
  std::puts(score::heading);
  for (const scenario& each : chosen) {
    score total;
    for (unsigned i = 0; i < asked.seeds; ++i) {
      for (const std::size_t width : widths) {
        const setup given{&data, asked.first_seed + i, width};
        const watched_run run = watch(each, given, asked.replay_rate);
        total.add(run);
        untrue += run.truth.as_described ? 0 : 1;
        if (asked.verbose || !run.truth.as_described) {
          print_run(each, given, run);
        }
      }
    }
    perfect += total.perfect() ? 1U : 0U;
    std::puts(total.line(each).c_str());
    std::fflush(stdout);
  }
  std::printf("\n%zu of %zu scenarios met the target. Runs whose ground truth failed: %zu.\n",
              perfect, chosen.size(), untrue);
  return perfect == chosen.size() && untrue == 0 ? 0 : 1;
}

} // namespace
} // namespace faults

int main(int argc, char** argv) {
  const auto asked = faults::parse({argv + 1, argv + argc});
  if (!asked) {
    std::fputs(faults::usage, stderr);
    return 2;
  }
  try {
    return faults::run_suite(*asked);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "fault_suite: %s\n", error.what());
    return 2;
  }
}
