#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <ggml-cpp.h>
#include <llama-cpp.h>

// The real engine, as the tests use it.
namespace fixture {

/// ggml's Vulkan backend on Mesa's software driver. Its memory is not the host's.
ggml_backend_dev_t vulkan_device();
ggml_backend_dev_t cpu_device();

/// SmolLM2-135M-Instruct in Q8_0, with weights that can be written to.
llama_model_ptr load_model(ggml_backend_dev_t device = nullptr, int layers_on_device = 0);
llama_context_params context_params();

/// Makes one value of a weight NaN, or one block if it is quantized, until it is destroyed.
class poisoned_weight {
public:
  poisoned_weight(llama_model* model, const std::string& name, std::size_t row = 0);
  poisoned_weight(const poisoned_weight&) = delete;
  poisoned_weight& operator=(const poisoned_weight&) = delete;
  ~poisoned_weight();

private:
  ggml_tensor* weight_;
  std::size_t offset_;
  std::byte before_[4] = {};
};

/// One sequence, continued greedily.
class session {
public:
  session(llama_model* model, const llama_context_params& params);

  /// Each gives `llama_decode`'s status.
  int read(std::string_view prompt);
  int next();

  [[nodiscard]] std::vector<float> logits() const;
  [[nodiscard]] const std::string& text() const noexcept {
    return text_;
  }
  [[nodiscard]] llama_context* context() const noexcept {
    return context_.get();
  }

private:
  llama_context_ptr context_;
  const llama_vocab* vocab_;
  std::string text_;
};

inline constexpr std::string_view short_prompt = "The capital of France is";

/// Has over 32 tokens, for which llama.cpp splits the graph between the CPU and BLAS.
inline constexpr std::string_view long_prompt =
    "Berlin is the capital of Germany, Rome is the capital of Italy, Madrid is the capital of "
    "Spain, Lisbon is the capital of Portugal, and the capital of France is";

/// A callback of the user's own.
struct observer {
  std::function<bool(const ggml_tensor&)> wants = [](const ggml_tensor&) { return false; };
  std::function<bool(ggml_tensor&)> sees = [](ggml_tensor&) { return true; };
  std::vector<std::string> asked = {};
  std::vector<std::string> seen = {};

  static bool call(ggml_tensor* node, bool ask, void* self);
  void install(llama_context_params& params);
};

/// Goes in front of whichever callback is set, and counts the cuts that it asks for.
struct cut_counter {
  explicit cut_counter(llama_context_params& params);

  ggml_backend_sched_eval_callback inner;
  void* inner_data;
  std::size_t cuts = 0;
};

} // namespace fixture
