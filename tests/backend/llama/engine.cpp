#include "backend/llama/engine.hpp"

#include <algorithm>
#include <cstdlib>

#include <catch2/catch_test_macros.hpp>

namespace fixture {
namespace {

/// ggml looks for devices once, and passes over a software driver unless it is named.
void start_engine() {
  ::setenv("VK_DRIVER_FILES", TENSORVIGIL_VULKAN_DRIVER, 1);
  ::setenv("VK_ICD_FILENAMES", TENSORVIGIL_VULKAN_DRIVER, 1);
  ::setenv("GGML_VK_VISIBLE_DEVICES", "0", 1);
  ::setenv("MESA_SHADER_CACHE_DISABLE", "true", 1);
  llama_log_set([](ggml_log_level, const char*, void*) {}, nullptr);
  llama_backend_init();
}

ggml_backend_dev_t device_called(const char* name) {
  start_engine();
  ggml_backend_dev_t device = ggml_backend_dev_by_name(name);
  INFO(name);
  REQUIRE(device != nullptr);
  return device;
}

/// llama.h has no way to a weight but through a graph that reads it.
ggml_tensor* find_weight(llama_model* model, const std::string& name) {
  ggml_tensor* found = nullptr;
  observer finder{.wants = [&](const ggml_tensor& node) {
    for (ggml_tensor* input : node.src) {
      found = input != nullptr && name == input->name ? input : found;
    }
    return false;
  }};
  llama_context_params params = context_params();
  finder.install(params);
  REQUIRE(session(model, params).read("A") == 0);
  REQUIRE(found != nullptr);
  return found;
}

} // namespace

ggml_backend_dev_t vulkan_device() {
  return device_called("Vulkan0");
}

ggml_backend_dev_t cpu_device() {
  return device_called("CPU");
}

llama_model_ptr load_model(ggml_backend_dev_t device, int layers_on_device) {
  start_engine();
  ggml_backend_dev_t devices[] = {device, nullptr};
  llama_model_params params = llama_model_default_params();
  params.devices = devices;
  params.n_gpu_layers = layers_on_device;
  params.use_mmap = false;
  params.use_extra_bufts = false; // some CPUs would repack the weights
  llama_model_ptr model(llama_model_load_from_file(TENSORVIGIL_GGUF_MODEL, params));
  REQUIRE(model != nullptr);
  return model;
}

llama_context_params context_params() {
  llama_context_params params = llama_context_default_params();
  params.n_ctx = params.n_batch = params.n_ubatch = 256;
  params.n_threads = params.n_threads_batch = 1;
  return params;
}

poisoned_weight::poisoned_weight(llama_model* model, const std::string& name, std::size_t row)
    : weight_(find_weight(model, name)), offset_(row * weight_->nb[1]) {
  // This is NaN as an f32, and so is its first half as the f16 scale that begins a block.
  constexpr unsigned char ones[] = {0xff, 0xff, 0xff, 0xff};
  ggml_backend_tensor_get(weight_, before_, offset_, sizeof(before_));
  ggml_backend_tensor_set(weight_, ones, offset_, sizeof(ones));
}

poisoned_weight::~poisoned_weight() {
  ggml_backend_tensor_set(weight_, before_, offset_, sizeof(before_));
}

session::session(llama_model* model, const llama_context_params& params)
    : context_(llama_init_from_model(model, params)), vocab_(llama_model_get_vocab(model)) {
  REQUIRE(context_ != nullptr);
}

int session::read(std::string_view prompt) {
  const std::string text(prompt);
  std::vector<llama_token> tokens(prompt.size());
  const auto size = static_cast<int>(prompt.size());
  const int count = llama_tokenize(vocab_, text.c_str(), size, tokens.data(), size, true, true);
  return llama_decode(context(), llama_batch_get_one(tokens.data(), count));
}

int session::next() {
  const std::vector<float> scores = logits();
  auto token = static_cast<llama_token>(std::ranges::max_element(scores) - scores.begin());
  char piece[256];
  const int length = llama_token_to_piece(vocab_, token, piece, sizeof(piece), 0, true);
  text_.append(piece, static_cast<std::size_t>(length));
  return llama_decode(context(), llama_batch_get_one(&token, 1));
}

std::vector<float> session::logits() const {
  const float* first = llama_get_logits_ith(context(), -1);
  return {first, first + llama_vocab_n_tokens(vocab_)};
}

bool observer::call(ggml_tensor* node, bool ask, void* self) {
  observer& user = *static_cast<observer*>(self);
  (ask ? user.asked : user.seen).emplace_back(node->name);
  return ask ? user.wants(*node) : user.sees(*node);
}

void observer::install(llama_context_params& params) {
  params.cb_eval = call;
  params.cb_eval_user_data = this;
}

cut_counter::cut_counter(llama_context_params& params)
    : inner(params.cb_eval), inner_data(params.cb_eval_user_data) {
  params.cb_eval_user_data = this;
  params.cb_eval = [](ggml_tensor* node, bool ask, void* self) {
    cut_counter& counter = *static_cast<cut_counter*>(self);
    counter.cuts += ask ? 0 : 1;
    return counter.inner(node, ask, counter.inner_data);
  };
}

} // namespace fixture
