// Continues a prompt with any GGUF model, and says whether its numbers stayed sound.
#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <llama-cpp.h>

#include <tensorvigil/act/stop_execution.hpp>
#include <tensorvigil/backend/llama.hpp>
#include <tensorvigil/collect/dump.hpp>
#include <tensorvigil/collect/fingerprints.hpp>
#include <tensorvigil/collect/trace.hpp>
#include <tensorvigil/pipeline/guard.hpp>

namespace tv = tensorvigil;

namespace {

constexpr const char* usage =
    R"(usage: llama_check MODEL.gguf PROMPT [OPTION VALUE]...
  --tokens N       to generate (32)
  --threads N      to compute with
  --nodes PATTERN  to watch, rather than the layers' outputs: '*' for every node
  --trace FILE     records the run, with each tensor's fingerprint
  --dump FOLDER    saves the watched tensors
  --prefill N      takes N tokens of the prompt at once, and the rest one by one
  --cache TYPE     of keys and values: f16 (the default), or f32 with no flash attention)";

struct arguments {
  std::string model;
  std::string prompt;
  int tokens = 32;
  int threads = GGML_DEFAULT_N_THREADS;
  std::string nodes = {};
  std::optional<std::string> trace = {};
  std::optional<std::string> dump = {};
  std::optional<int> prefill = {};
  bool f32_cache = false;
};

/// A model's text must not drive the terminal.
std::string printable(std::string text) {
  const auto control = [](unsigned char c) { return c < ' ' && c != '\n' && c != '\t'; };
  std::ranges::replace_if(text, control, '?');
  return text;
}

void log_errors(ggml_log_level level, const char* message, void* /*data*/) {
  if (level == GGML_LOG_LEVEL_ERROR) {
    std::fputs(printable(message).c_str(), stderr);
  }
}

int count_of(std::string_view flag, std::string_view word) {
  int value = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  const int most = flag == "--threads" ? GGML_MAX_N_THREADS : 1'000'000;
  if (error != std::errc{} || end != word.data() + word.size() || value < 1 || value > most) {
    throw std::runtime_error(std::string(flag) + " needs a number from 1 to " +
                             std::to_string(most) + ".");
  }
  return value;
}

arguments parse(const std::vector<std::string>& words) {
  if (words.size() < 2 || words.size() % 2 != 0) {
    throw std::runtime_error(usage);
  }
  arguments given{words[0], words[1]};
  for (std::size_t at = 2; at < words.size(); at += 2) {
    const std::string& flag = words[at];
    if (flag == "--tokens" || flag == "--threads") {
      (flag == "--tokens" ? given.tokens : given.threads) = count_of(flag, words[at + 1]);
    } else if (flag == "--nodes") {
      given.nodes = words[at + 1];
    } else if (flag == "--trace") {
      given.trace = words[at + 1];
    } else if (flag == "--dump") {
      given.dump = words[at + 1];
    } else if (flag == "--prefill") {
      given.prefill = count_of(flag, words[at + 1]);
    } else if (flag == "--cache" && (words[at + 1] == "f16" || words[at + 1] == "f32")) {
      given.f32_cache = words[at + 1] == "f32";
    } else {
      throw std::runtime_error(usage);
    }
  }
  return given;
}

std::vector<llama_token> tokenize(const llama_vocab* vocab, const std::string& text) {
  if (llama_vocab_type(vocab) == LLAMA_VOCAB_TYPE_NONE) {
    throw std::runtime_error("the model has no tokenizer.");
  }
  const auto length = static_cast<int>(text.size());
  const int count = -llama_tokenize(vocab, text.data(), length, nullptr, 0, true, true);
  if (count <= 0) {
    throw std::runtime_error("the prompt is empty.");
  }
  std::vector<llama_token> tokens(static_cast<std::size_t>(count));
  llama_tokenize(vocab, text.data(), length, tokens.data(), count, true, true);
  return tokens;
}

std::string spell(const llama_vocab* vocab, llama_token token) {
  const int length = -llama_token_to_piece(vocab, token, nullptr, 0, 0, false);
  std::string piece(static_cast<std::size_t>(length), '\0');
  llama_token_to_piece(vocab, token, piece.data(), length, 0, false);
  return piece;
}

/// One step. False if the debugger has stopped the run.
bool decode(tv::probe debug, llama_context* context, std::span<llama_token> tokens) {
  debug.activation("tokens", tv::view(tokens.data(), {tokens.size()}));
  const int status =
      llama_decode(context, llama_batch_get_one(tokens.data(), static_cast<int>(tokens.size())));
  if (debug.end_step().stop) {
    return false;
  }
  if (status != 0 || llama_get_logits_ith(context, -1) == nullptr) {
    throw std::runtime_error("the model gave no logits. llama_decode's status was " +
                             std::to_string(status) + ".");
  }
  return true;
}

std::string generate(tv::probe debug, llama_context* context, std::vector<llama_token> tokens,
                     const arguments& given) {
  const llama_vocab* vocab = llama_model_get_vocab(llama_get_model(context));
  const llama_sampler_ptr sampler(llama_sampler_init_greedy());
  std::string text;
  // The prompt, but for the batch that ends it.
  auto batch = given.prefill ? static_cast<std::size_t>(*given.prefill) : tokens.size();
  for (; batch < tokens.size(); batch = 1) {
    if (!decode(debug, context, std::span(tokens).first(batch))) {
      return text;
    }
    tokens.erase(tokens.begin(), tokens.begin() + static_cast<std::ptrdiff_t>(batch));
  }
  for (int made = 0; made < given.tokens && decode(debug, context, tokens); ++made) {
    tokens = {llama_sampler_sample(sampler.get(), context, -1)};
    if (llama_vocab_is_eog(vocab, tokens[0])) {
      break;
    }
    text += spell(vocab, tokens[0]);
  }
  return text;
}

int print_verdict(const tv::run_snapshot& seen) {
  for (const tv::finding& found : seen.findings) {
    if (found.severity >= tv::severity::high) {
      std::printf("Verdict: %s\n", describe(found).c_str());
      return 1;
    }
  }
  if (seen.skipped_probes != 0) {
    throw std::runtime_error("no verdict, as not all that was asked for could be checked.");
  }
  std::printf("Verdict: all finite, at %zu sites in %s steps.\n", seen.sites.size(),
              std::to_string(seen.run.step).c_str());
  return 0;
}

template <bool Traced>
int check(const arguments& given, llama_model* model) {
  using debugger =
      tv::pipeline<tv::backend::ggml, tv::on<tv::detect::non_finite, tv::act::stop_execution>,
                   tv::collect::dump,
                   tv::when<Traced, tv::collect::trace, tv::collect::fingerprints>>;
  const std::string trace = given.trace.value_or("");
  const std::string folder = given.dump.value_or("");
  debugger debug{tv::collect::trace{trace},
                 given.dump ? tv::collect::dump{folder} : tv::collect::dump{.steps = 0}};
  if (const auto* recorder = debug.template find<tv::collect::trace>();
      recorder != nullptr && recorder->path().empty()) {
    throw std::runtime_error("the trace cannot be written.");
  }
  debug.phase(tv::phase::inference);

  const auto prompt = tokenize(llama_model_get_vocab(model), given.prompt);
  llama_context_params params = llama_context_default_params();
  params.n_ctx = params.n_batch =
      static_cast<std::uint32_t>(prompt.size()) + static_cast<std::uint32_t>(given.tokens);
  params.n_threads = params.n_threads_batch = given.threads;
  if (given.f32_cache) {
    params.type_k = params.type_v = GGML_TYPE_F32;
    params.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED; // it would cast them to f16
  }
  const auto watch = tv::attach(debug, params, {.nodes = given.nodes});
  const llama_context_ptr context(llama_init_from_model(model, params));
  if (!context) {
    throw std::runtime_error("llama.cpp cannot make a context for it.");
  }

  const std::string text = given.prompt + generate(debug, context.get(), prompt, given);
  std::printf("%s\n\n", printable(text).c_str());
  if (debug.template get<tv::collect::dump>().lost() != 0) {
    throw std::runtime_error("the dump is not complete.");
  }
  return print_verdict(debug.snapshot());
}

} // namespace

int main(int argc, char** argv) {
  try {
    const arguments given = parse({argv + 1, argv + argc});
    llama_log_set(log_errors, nullptr);
    llama_backend_init();
    const llama_model_ptr model(
        llama_model_load_from_file(given.model.c_str(), llama_model_default_params()));
    if (!model || llama_model_has_encoder(model.get())) {
      throw std::runtime_error(given.model + " is no decoder model that llama.cpp can load.");
    }
    return given.trace ? check<true>(given, model.get()) : check<false>(given, model.get());
  } catch (const std::exception& error) {
    std::fprintf(stderr, "llama_check: %s\n", printable(error.what()).c_str());
    return 2;
  }
}
