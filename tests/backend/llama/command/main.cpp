// `tensorvigil inspect` and `diff` without the other subcommands, which take minutes to compile.
#include <cstddef>
#include <cstdio>
#include <exception>
#include <string>
#include <vector>

#include "commands.hpp"

namespace tool = tensorvigil::tool;

namespace {

tool::exit_status run(const std::vector<std::string>& words) {
  tool::inspect_options inspect;
  tool::diff_command_options diff;
  for (std::size_t at = 1; at < words.size(); ++at) {
    const std::string& word = words[at];
    if (word == "--json") {
      inspect.json = diff.json = true;
    } else if (word == "-j") {
      inspect.threads = static_cast<unsigned>(std::stoul(words.at(++at)));
    } else if (word == "--map") {
      diff.against.map_file = words.at(++at);
    } else if (word == "--precision") {
      diff.against.precision = words.at(++at);
    } else {
      inspect.paths.push_back(word);
    }
  }
  if (words.at(0) == "inspect") {
    return tool::run_inspect(inspect);
  }
  diff.against.reference = inspect.paths.at(0);
  diff.run = inspect.paths.at(1);
  return tool::run_diff(diff);
}

} // namespace

int main(int argc, char** argv) {
  try {
    return static_cast<int>(run({argv + 1, argv + argc}));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tensorvigil: %s\n", error.what());
    return static_cast<int>(tool::exit_status::could_not_run);
  }
}
