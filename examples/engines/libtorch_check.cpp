// Runs a TorchScript model forward and backward, and says where its numbers first go wrong.

#include <cstdio>
#include <exception>
#include <sstream>
#include <string>
#include <vector>

#include <torch/script.h>

#include <tensorvigil/backend/libtorch.hpp>
#include <tensorvigil/pipeline/guard.hpp>

namespace tv = tensorvigil;

namespace {

constexpr const char* usage =
    "Usage: libtorch_check MODEL.pt INPUT...\n"
    "An INPUT is a shape of normal noise, such as 1x3x224x224, or one of integers below a limit,\n"
    "such as 1x128<30000.\n";

torch::Tensor make_input(const std::string& description) {
  std::istringstream text(description);
  std::vector<std::int64_t> shape;
  char next = 'x';
  for (std::int64_t extent = 0; next == 'x' && text >> extent;) {
    shape.push_back(extent);
    next = text.eof() ? '\0' : static_cast<char>(text.get());
  }
  std::int64_t limit = 0;
  if (next == '<' ? !(text >> limit) || !text.eof() : next != 0) {
    throw std::invalid_argument(description + " is not a shape.\n" + usage);
  }
  return next == '<' ? torch::randint(limit, shape, torch::kLong) : torch::randn(shape);
}

int check(const std::vector<std::string>& arguments) {
  torch::jit::Module model = torch::jit::load(arguments[0], torch::kCPU);
  std::vector<c10::IValue> inputs;
  for (std::size_t i = 1; i < arguments.size(); ++i) {
    inputs.emplace_back(make_input(arguments[i]));
  }

  const tv::pipeline<tv::backend::libtorch, tv::preset::guard> debug;
  const auto watch = tv::attach(debug, model);
  c10::IValue output = model.forward(inputs);
  output = output.isTuple() ? output.toTupleRef().elements()[0] : output;
  const bool backward = output.isTensor() && output.toTensor().requires_grad();
  if (backward) {
    output.toTensor().backward(torch::randn_like(output.toTensor()));
  }
  debug.end_step();

  const tv::run_snapshot seen = debug.snapshot();
  std::printf("%s: %zu tensors of the forward%s pass were checked, and %zu could not be.\n",
              seen.findings.empty() ? "Healthy" : "Faulty", seen.sites.size(),
              backward ? " and backward" : "", static_cast<std::size_t>(seen.skipped_probes));
  return seen.findings.empty() ? 0 : 1;
}

} // namespace

int main(int argc, char** argv) {
  if (argc < 3) {
    std::fputs(usage, stderr);
    return 2;
  }
  try {
    return check({argv + 1, argv + argc});
  } catch (const c10::Error& error) {
    std::fprintf(stderr, "libtorch_check: %s\n", error.what_without_backtrace());
  } catch (const std::exception& error) {
    std::fprintf(stderr, "libtorch_check: %s\n", error.what());
  }
  return 2;
}
