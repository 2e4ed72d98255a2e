// What watching costs one decode of llama.cpp:  llama_benchmark MODEL.gguf [THREADS [ROUNDS]]
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <vector>

#include <llama-cpp.h>

#include <tensorvigil/backend/llama.hpp>
#include <tensorvigil/pipeline/presets.hpp>

#include "interleave.hpp"

namespace tv = tensorvigil;

namespace {

/// A context that has read a prompt, and decodes the same next token again and again.
class decoder {
public:
  decoder(llama_model* model, const llama_context_params& params)
      : context_(llama_init_from_model(model, params)) {
    decode(prompt_length);
  }

  void step() {
    llama_memory_seq_rm(llama_get_memory(context_.get()), 0, prompt_length, -1);
    decode(1);
  }

private:
  static constexpr int prompt_length = 64;

  void decode(int count) {
    std::vector<llama_token> tokens(static_cast<std::size_t>(count), 100);
    if (!context_ || llama_decode(context_.get(), llama_batch_get_one(tokens.data(), count)) != 0) {
      throw std::runtime_error("the model does not decode");
    }
    llama_synchronize(context_.get());
  }

  llama_context_ptr context_;
};

/// The same under a guard.
template <class Preset = tv::preset::guard>
struct watched {
  watched(llama_model* model, llama_context_params params, const tv::ggml_options& options)
      : watch(tv::attach(debug, params, options)), engine(model, params) {}

  void step() {
    engine.step();
    debug.end_step();
  }

  void step_unwatched() {
    const auto request = debug.scope("unwatched");
    watch.run(request, [&] { engine.step(); });
    request.end_step();
  }

  tv::pipeline<tv::backend::ggml, Preset> debug;
  tv::ggml_watch<> watch;
  decoder engine;
};

/// Cuts the graph where the guard on every node does, and does nothing there.
bool cut_at_every_node(ggml_tensor* node, bool ask, void* cuts) {
  const ggml_op op = node->op;
  *static_cast<std::size_t*>(cuts) += ask ? 0 : 1;
  return !ask || (op != GGML_OP_VIEW && op != GGML_OP_RESHAPE && op != GGML_OP_PERMUTE &&
                  op != GGML_OP_TRANSPOSE && op != GGML_OP_SET_ROWS);
}

void compare(llama_model* model, int threads, std::size_t rounds) {
  llama_context_params params = llama_context_default_params();
  params.n_threads = params.n_threads_batch = threads;
  decoder bare(model, params);
  watched layers(model, params, {});
  watched audited(model, params, {.audit_period = 1});
  watched nodes(model, params, {.nodes = "*"});
  watched<tv::preset::root_cause> recorded_layers(model, params, {});
  watched<tv::preset::root_cause> recorded_nodes(model, params, {.nodes = "*"});
  watched passed_over(model, params, {.nodes = "*"});
  passed_over.debug.watch_one_in(0);

  std::size_t cuts = 0;
  params.cb_eval = cut_at_every_node;
  params.cb_eval_user_data = &cuts;
  decoder empty(model, params);
  const std::size_t cuts_per_graph = cuts;

  interleave::compare("llama.cpp, one token on " + std::to_string(threads) + " threads",
                      {{"bare", [&] { bare.step(); }},
                       {"guard on layer outputs", [&] { layers.step(); }, 0, 1.02},
                       {"an empty callback on every node", [&] { empty.step(); }},
                       {"guard on every node", [&] { nodes.step(); }, 2, 1.02},
                       {"root_cause on layer outputs", [&] { recorded_layers.step(); }, 0, 1.02},
                       {"root_cause on every node", [&] { recorded_nodes.step(); }, 2, 1.02},
                       {"an audited graph (1 in 64 by default)", [&] { audited.step(); }},
                       {"an unwatched request", [&] { passed_over.step_unwatched(); }}},
                      rounds);
  std::printf("  Cuts: %zu at layers, %zu at every node, %zu by the empty callback\n",
              layers.debug.snapshot().sites.size(), nodes.debug.snapshot().sites.size(),
              cuts_per_graph);
}

} // namespace

int main(int argc, char** argv) {
  const int threads = argc > 2 ? std::atoi(argv[2]) : 2;
  const int rounds = argc > 3 ? std::atoi(argv[3]) : 300;
  llama_log_set([](ggml_log_level, const char*, void*) {}, nullptr);
  llama_backend_init();
  const llama_model_ptr model(
      argc > 1 ? llama_model_load_from_file(argv[1], llama_model_default_params()) : nullptr);
  if (!model || threads < 1 || rounds < 1) {
    std::fputs("usage: llama_benchmark MODEL.gguf [THREADS [ROUNDS]]\n", stderr);
    return 2;
  }
  compare(model.get(), threads, static_cast<std::size_t>(rounds));
}
