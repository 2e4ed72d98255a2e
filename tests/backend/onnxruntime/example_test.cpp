#include <cstdlib>
#include <fstream>
#include <limits>
#include <string>
#include <vector>

#include <sys/wait.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "minilm.hpp"
#include "model_writer.hpp"
#include "support/scratch_directory.hpp"

namespace {

using Catch::Matchers::ContainsSubstring;

struct example {
  fixture::scratch_directory folder;
  std::string printed;

  void write(const std::string& name, const std::string& bytes) const {
    std::ofstream(folder / name, std::ios::binary) << bytes;
  }

  /// Gives the exit status.
  int run(const std::string& arguments) {
    const std::string command =
        "cd '" + folder / "" + "' && '" TENSORVIGIL_EXAMPLE "' " + arguments + " >printed 2>&1";
    const int status = std::system(command.c_str());
    printed = fixture::contents_of(folder / "printed");
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }
};

std::string npy_pair(float first, float second) {
  const std::string header = "{'descr': '<f4', 'fortran_order': False, 'shape': (1, 2)}\n";
  return std::string("\x93NUMPY\1") + '\0' + static_cast<char>(header.size()) + '\0' + header +
         onnx_writer::bytes_of<float>({first, second});
}

} // namespace

TEST_CASE("the example passes MiniLM, and fails it with a bad weight") {
  example program;
  CHECK(program.run("'" + ort_test::minilm_path + "'") == 0);
  CHECK_THAT(program.printed, ContainsSubstring("No finding in 28 tensors"));

  program.write("bad.onnx", ort_test::minilm_with("encoder.layer.3.output.dense.bias", 0,
                                                  std::numeric_limits<float>::infinity()));
  CHECK(program.run("bad.onnx") == 1);
  CHECK_THAT(program.printed, ContainsSubstring("encoder.layer.3.output.dense.bias"));
}

TEST_CASE("the example reads inputs from files, and says why it cannot run") {
  using namespace onnx_writer;
  example program;
  program.write("m.onnx", model(input("x", {-1, 2}) + node("root", "Sqrt", {"x"}, {"a"}) +
                                node("last", "Neg", {"a"}, {"y"}) + output("y")));
  program.write("good.npy", npy_pair(1, 4));
  program.write("bad.npy", npy_pair(1, -4));
  CHECK(program.run("m.onnx x=good.npy") == 0);
  CHECK(program.run("m.onnx x=bad.npy --nodes '*'") == 1);
  CHECK_THAT(program.printed, ContainsSubstring(R"("root" has 1 NaN among 2 values)"));

  const auto refused = [&](const std::string& arguments, const std::string& reason) {
    CHECK(program.run(arguments) == 2);
    CHECK_THAT(program.printed, ContainsSubstring(reason));
  };
  refused("", "Usage");
  refused("m.onnx --nodes", "Usage");
  refused("m.onnx z=good.npy", "no input called z");
  refused("m.onnx x=absent.npy", "No such file");
  refused("good.npy", "not an ONNX model");
}
