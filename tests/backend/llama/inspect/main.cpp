// `tensorvigil inspect` without the other subcommands, which take minutes to compile.
#include <cstdio>
#include <exception>
#include <string>

#include "commands.hpp"

namespace tool = tensorvigil::tool;

int main(int argc, char** argv) {
  try {
    tool::inspect_options options;
    for (int at = 2; at < argc; ++at) {
      const std::string word = argv[at];
      if (word == "--json") {
        options.json = true;
      } else if (word == "-j" && at + 1 < argc) {
        options.threads = static_cast<unsigned>(std::stoul(argv[++at]));
      } else {
        options.paths.push_back(word);
      }
    }
    return static_cast<int>(tool::run_inspect(options));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tensorvigil: %s\n", error.what());
    return static_cast<int>(tool::exit_status::could_not_run);
  }
}
