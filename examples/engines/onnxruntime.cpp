// Runs an ONNX model once, and says where its numbers first go wrong. An input that is not given
// as a file is made up from the model's signature.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <exception>
#include <iostream>
#include <map>
#include <random>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/backend/onnxruntime.hpp>
#include <tensorvigil/io/tensor_files.hpp>
#include <tensorvigil/pipeline/guard.hpp>

namespace tv = tensorvigil;

namespace {

constexpr const char* usage = "Usage: check_onnx MODEL.onnx [--nodes PATTERN] [INPUT=FILE.npy...]";

struct arguments {
  std::string model;
  std::string nodes;
  std::map<std::string, std::string> files; // by input

  explicit arguments(const std::vector<std::string>& words) {
    for (auto word = words.begin(); word != words.end(); ++word) {
      const std::size_t equals = word->find('=');
      if (*word == "--nodes" && word + 1 != words.end()) {
        nodes = *++word;
      } else if (model.empty() && !word->starts_with('-')) {
        model = *word;
      } else if (equals != std::string::npos) {
        files[word->substr(0, equals)] = word->substr(equals + 1);
      } else {
        throw std::runtime_error(usage);
      }
    }
    if (model.empty()) {
      throw std::runtime_error(usage);
    }
  }
};

Ort::Value allocate(ONNXTensorElementDataType type, const std::vector<std::int64_t>& shape) {
  return Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions(), shape.data(), shape.size(),
                                  type);
}

tv::dtype dtype_of(ONNXTensorElementDataType type, const std::string& input) {
  const auto whole = tv::backend::onnxruntime::read(allocate(type, {0})).whole();
  if (!whole) {
    throw std::runtime_error("The input " + input + " does not hold plain numbers.");
  }
  return whole->type();
}

Ort::Value load(const std::string& input, ONNXTensorElementDataType type, const std::string& path) {
  const tv::tensor_listing listing = tv::list_tensors({&path, 1});
  if (!listing.failures.empty()) {
    throw std::runtime_error(listing.failures.front().message());
  }
  const tv::dtype wanted = dtype_of(type, input);
  if (listing.tensors.size() != 1 || listing.tensors.front().type != wanted) {
    throw std::runtime_error(path + " must hold one array of " + std::string(name_of(wanted)) +
                             ".");
  }
  const tv::stored_tensor& stored = listing.tensors.front();
  Ort::Value value = allocate(type, {stored.shape.begin(), stored.shape.end()});
  auto* next = static_cast<std::byte*>(value.GetTensorMutableRawData());
  const tv::stored_values values(stored);
  values.for_each_block([&](const tv::view& block) {
    next = std::copy_n(block.data(), block.size() * size_of(wanted), next);
  });
  if (values.error()) {
    throw std::runtime_error(values.error()->message());
  }
  return value;
}

/// A batch of one: 16 tokens and an empty cache, or a picture of 224 by 224.
std::vector<std::int64_t> plausible_shape(const Ort::ConstTensorTypeAndShapeInfo& declared) {
  std::vector<std::int64_t> shape = declared.GetShape();
  const std::vector<const char*> symbols = declared.GetSymbolicDimensions();
  constexpr std::int64_t text[] = {1, 16};
  constexpr std::int64_t picture[] = {1, 3, 224, 224};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::string_view symbol = symbols[axis];
    if (shape[axis] >= 0) {
      continue;
    }
    if (tv::matches("past*", symbol) && !tv::matches("*+*", symbol)) {
      shape[axis] = 0;
    } else if (shape.size() == 4 && !tv::matches("*seq*", symbol)) {
      shape[axis] = picture[axis];
    } else {
      shape[axis] = text[axis == 0 ? 0 : 1];
    }
  }
  return shape;
}

template <class T>
void fill(Ort::Value& value, const auto& element) {
  auto* data = static_cast<T*>(value.GetTensorMutableRawData());
  const std::size_t count = value.GetTensorTypeAndShapeInfo().GetElementCount();
  for (std::size_t at = 0; at < count; ++at) {
    if constexpr (requires { T::nearest(0); }) {
      data[at] = T::nearest(element(at));
    } else {
      data[at] = static_cast<T>(element(at));
    }
  }
}

/// Masks hide nothing, ids are small, and real numbers lie between 0 and 1.
Ort::Value make_up(const std::string& input, const Ort::ConstTensorTypeAndShapeInfo& declared) {
  const tv::dtype type = dtype_of(declared.GetElementType(), input);
  std::mt19937 random(1);
  const auto element = [&](std::size_t at) -> double {
    if (tv::matches("*mask*", input)) {
      return 1;
    }
    if (is_floating(type)) {
      return std::uniform_real_distribution<>(0.01, 1)(random);
    }
    const bool zero = type == tv::dtype::boolean || tv::matches("*type*|*segment*", input);
    return zero ? 0 : static_cast<double>(at % 64);
  };
  Ort::Value value = allocate(declared.GetElementType(), plausible_shape(declared));
  switch (type) {
  case tv::dtype::f64:
    fill<double>(value, element);
    break;
  case tv::dtype::f32:
    fill<float>(value, element);
    break;
  case tv::dtype::f16:
    fill<tv::float16>(value, element);
    break;
  case tv::dtype::i64:
    fill<std::int64_t>(value, element);
    break;
  case tv::dtype::i32:
    fill<std::int32_t>(value, element);
    break;
  case tv::dtype::i8:
  case tv::dtype::u8:
  case tv::dtype::boolean:
    fill<std::uint8_t>(value, element);
    break;
  default:
    throw std::runtime_error("Give the input " + input + " as a file.");
  }
  return value;
}

std::vector<Ort::Value> inputs_for(const Ort::Session& session, const arguments& given) {
  const std::vector<std::string> names = session.GetInputNames();
  for (const auto& [name, file] : given.files) {
    if (std::ranges::count(names, name) == 0) {
      throw std::runtime_error("The model has no input called " + name + ".");
    }
  }
  std::vector<Ort::Value> inputs;
  for (std::size_t index = 0; index < names.size(); ++index) {
    const std::string& name = names[index];
    const Ort::TypeInfo type = session.GetInputTypeInfo(index);
    if (type.GetONNXType() != ONNX_TYPE_TENSOR) {
      throw std::runtime_error("The input " + name + " is not a tensor.");
    }
    const Ort::ConstTensorTypeAndShapeInfo declared = type.GetTensorTypeAndShapeInfo();
    const auto file = given.files.find(name);
    inputs.push_back(file == given.files.end()
                         ? make_up(name, declared)
                         : load(name, declared.GetElementType(), file->second));
  }
  return inputs;
}

std::vector<const char*> pointers_to(const std::vector<std::string>& names) {
  std::vector<const char*> pointers(names.size());
  std::ranges::transform(names, pointers.begin(), &std::string::c_str);
  return pointers;
}

int check(const arguments& given) {
  const Ort::Env env(ORT_LOGGING_LEVEL_ERROR);

  const tv::pipeline<tv::backend::onnxruntime, tv::on<tv::detect::non_finite>> debug;
  auto watch = tv::attach(debug, env, given.model, Ort::SessionOptions{}, {.nodes = given.nodes});

  const std::vector<Ort::Value> inputs = inputs_for(watch.bare(), given);
  const std::vector<std::string> input_names = watch.bare().GetInputNames();
  const std::vector<std::string> output_names = watch.bare().GetOutputNames();
  watch.Run(Ort::RunOptions{}, pointers_to(input_names).data(), inputs.data(), inputs.size(),
            pointers_to(output_names).data(), output_names.size());

  const tv::run_snapshot seen = debug.snapshot();
  bool serious = false;
  for (const tv::finding& found : seen.findings) {
    std::cout << describe(found) << '\n';
    serious = serious || found.severity >= tv::severity::high;
  }
  if (seen.findings.empty()) {
    std::cout << "No finding in " << seen.sites.size() + seen.untracked_probes - seen.skipped_probes
              << " tensors.\n";
  }
  if (seen.skipped_probes != 0) {
    std::cout << seen.skipped_probes << " could not be checked.\n";
  }
  if (inputs.size() != given.files.size()) {
    std::cout << "Inputs made up: " << inputs.size() - given.files.size() << " of " << inputs.size()
              << ". Give real ones as INPUT=FILE.npy.\n";
  }
  return serious ? 1 : 0;
}

} // namespace

int main(int count, char** words) {
  try {
    return check(arguments({words + 1, words + count}));
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
