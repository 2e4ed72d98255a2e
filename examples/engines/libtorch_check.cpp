// Runs a TorchScript model forward and backward, and says where its numbers first go wrong. Or
// says, from a forward pass in f32, which of its ops would not fit a narrower dtype.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <fstream>
#include <iterator>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include <torch/csrc/jit/runtime/graph_executor.h>
#include <torch/script.h>

#include <tensorvigil/analyze/precision_forecast.hpp>
#include <tensorvigil/backend/libtorch.hpp>
#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/collect/trace.hpp>
#include <tensorvigil/detect/failed_check.hpp>
#include <tensorvigil/pipeline/guard.hpp>

namespace tv = tensorvigil;

namespace {

constexpr const char* usage = R"(Usage: libtorch_check MODEL.pt INPUT... [--forecast [OPTION...]]
An INPUT is a shape of normal noise, such as 1x3x224x224, one of integers below a limit, such as
1x128<30000, or a FILE.pt that holds one tensor, from torch.save.
  --forecast           lists the ops to keep in f32, and exits with 1 unless all fits
  --storage DTYPE      of the ops' inputs and outputs: f16 (the default), bf16, f8_e4m3fn, f8_e5m2
  --accumulator DTYPE  of the sums inside them; f32 by default
  --headroom BITS      keeps an op that has less than this; 0 by default
  --trace FILE         records the forecast's table, for `tensorvigil summary` and `report`
)";

struct arguments {
  std::vector<std::string> operands = {}; ///< the model, and then its inputs
  bool forecast = false;
  tv::precision_plan plan = {};
  std::optional<std::string> trace = {};
};

tv::dtype floating_dtype(const std::string& name) {
  for (int each = 0; is_floating(static_cast<tv::dtype>(each)); ++each) {
    if (name == name_of(static_cast<tv::dtype>(each))) {
      return static_cast<tv::dtype>(each);
    }
  }
  throw std::invalid_argument(name + " is not a floating dtype.\n" + usage);
}

void set_option(arguments& given, const std::string& flag, const std::string& value) {
  if (flag == "--storage") {
    given.plan.storage = floating_dtype(value);
  } else if (flag == "--accumulator") {
    given.plan.accumulator = floating_dtype(value);
  } else if (flag == "--trace") {
    given.trace = value;
  } else if (std::istringstream text(value);
             !(text >> given.plan.min_headroom) || !text.eof() || !given.plan.problem().empty()) {
    throw std::invalid_argument("--headroom needs a number of bits, 0 or more.");
  }
}

arguments parse(const std::vector<std::string>& words) {
  arguments given;
  std::string option;
  for (std::size_t at = 0; at < words.size(); ++at) {
    if (!words[at].starts_with("--")) {
      given.operands.push_back(words[at]);
    } else if (words[at] == "--forecast") {
      given.forecast = true;
    } else if (!tv::matches("--storage|--accumulator|--headroom|--trace", words[at])) {
      throw std::invalid_argument(words[at] + " is not an option.\n" + usage);
    } else if (option = words[at]; ++at == words.size()) {
      throw std::invalid_argument(option + " needs a value.");
    } else {
      set_option(given, option, words[at]);
    }
  }
  if (given.operands.size() < 2) {
    throw std::invalid_argument(std::string("a model and an input are needed.\n") + usage);
  }
  if (!option.empty() && !given.forecast) {
    throw std::invalid_argument(option + " needs --forecast.");
  }
  return given;
}

torch::Tensor load_input(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) {
    throw std::runtime_error(path + " cannot be read.");
  }
  try {
    return torch::jit::pickle_load({std::istreambuf_iterator<char>(file), {}}).toTensor();
  } catch (const c10::Error&) {
    throw std::runtime_error(path + " must hold one tensor, from torch.save.");
  }
}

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

int check(torch::jit::Module& model, const std::vector<c10::IValue>& inputs) {
  const tv::pipeline<tv::backend::libtorch, tv::preset::guard> debug;
  const auto watch = tv::attach(debug, model);
  c10::IValue output = model.forward(inputs);
  output = output.isTuple() ? output.toTupleRef().elements()[0] : output;
  if (output.isTensor()) { // a mask is at home inside the model, but not here
    debug.activation("output", output.toTensor());
  }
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

void record(const tv::analysis& result, const std::string& path) {
  const tv::pipeline<tv::backend::raw, tv::on<tv::detect::failed_check>, tv::collect::trace> debug{
      tv::collect::trace{path}};
  if (debug.get<tv::collect::trace>().path().empty()) {
    throw std::runtime_error("the trace cannot be written.");
  }
  debug.record(result);
}

int forecast(torch::jit::Module& model, const std::vector<c10::IValue>& inputs,
             const arguments& given) {
  const tv::pipeline<tv::backend::libtorch, tv::precision_forecast> debug{
      tv::precision_forecast{given.plan}};
  const auto watch = tv::attach(debug, model);
  const torch::NoGradGuard forward_only;
  const torch::jit::GraphOptimizerEnabledGuard ops_as_written(false);
  model.forward(inputs);

  const tv::forecast_result seen = debug.get<tv::precision_forecast>().result();
  const tv::analysis result = seen.to_analysis();
  std::puts(result.headline.c_str());
  for (const tv::finding& found : result.findings) {
    std::puts(describe(found).c_str());
  }
  for (const std::string& note : result.notes) {
    std::puts(note.c_str());
  }
  for (std::string name : seen.keep_in_f32()) {
    std::ranges::replace_if(name, [](unsigned char each) { return each < ' '; }, '?');
    std::printf("keep %s\n", name.c_str());
  }
  if (given.trace) {
    record(result, *given.trace);
  }
  return result.findings.empty() ? 0 : 1;
}

int run(const arguments& given) {
  torch::jit::Module model = torch::jit::load(given.operands[0], torch::kCPU);
  std::vector<c10::IValue> inputs;
  for (std::size_t i = 1; i < given.operands.size(); ++i) {
    const std::string& input = given.operands[i];
    inputs.emplace_back(input.ends_with(".pt") ? load_input(input) : make_input(input));
  }
  return given.forecast ? forecast(model, inputs, given) : check(model, inputs);
}

} // namespace

int main(int argc, char** argv) {
  try {
    return run(parse({argv + 1, argv + argc}));
  } catch (const c10::Error& error) {
    std::fprintf(stderr, "libtorch_check: %s\n", error.what_without_backtrace());
  } catch (const std::exception& error) {
    std::fprintf(stderr, "libtorch_check: %s\n", error.what());
  }
  return 2;
}
