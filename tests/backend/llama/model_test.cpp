#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <functional>
#include <future>
#include <limits>
#include <optional>
#include <set>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <tensorvigil/act/throw_exception.hpp>
#include <tensorvigil/analyze/attention_analysis.hpp>
#include <tensorvigil/backend/llama.hpp>
#include <tensorvigil/pipeline/presets.hpp>
#include <tensorvigil/stat/summarize.hpp>

#include "backend/llama/engine.hpp"
#include "backend/llama/recorded.hpp"
#include "support/captured_log.hpp"
#include "support/only_finding.hpp"

namespace {

using fixture::contains;
using fixture::context_params;
using fixture::load_model;
using fixture::long_prompt;
using fixture::names;
using fixture::poisoned_weight;
using fixture::recorded;
using fixture::recorder;
using fixture::session;
using fixture::short_prompt;

using training = tv::pipeline<tv::backend::ggml, tv::preset::training>;
using throwing =
    tv::pipeline<tv::backend::ggml, tv::on<tv::detect::non_finite, tv::act::throw_exception>>;

constexpr int aborted = 2; // llama_decode's status

/// A context under a pipeline.
template <class Pipeline = recorded>
struct watched {
  explicit watched(const llama_model_ptr& model, const tv::ggml_options& options = {},
                   llama_context_params params = context_params())
      : watch(tv::attach(debug, params, options)), counter(params), chat(model.get(), params) {}

  recorder& seen() {
    return debug.template get<recorder>();
  }

  [[nodiscard]] tv::finding only_finding() const {
    const std::vector<tv::finding> findings = debug.snapshot().findings;
    REQUIRE(findings.size() == 1);
    return findings.front();
  }

  fixture::captured_log log;
  Pipeline debug{log.sink()};
  tv::ggml_watch<> watch;
  fixture::cut_counter counter;
  session chat;
};

names layer_sites() {
  names sites = {"embd"};
  for (int layer = 0; layer < 30; ++layer) {
    sites.push_back("l_out-" + std::to_string(layer));
  }
  sites.emplace_back("result_output");
  return sites;
}

llama_context_params with_flash_attention(bool on) {
  llama_context_params params = context_params();
  params.flash_attn_type = on ? LLAMA_FLASH_ATTN_TYPE_ENABLED : LLAMA_FLASH_ATTN_TYPE_DISABLED;
  return params;
}

bool same_bits(const std::vector<float>& a, const std::vector<float>& b) {
  return a.size() == b.size() && std::memcmp(a.data(), b.data(), a.size() * sizeof(float)) == 0;
}

template <class Pipeline>
void check_silent(const watched<Pipeline>& w) {
  const tv::run_snapshot seen = w.debug.snapshot();
  for (const tv::finding& found : seen.findings) {
    INFO(describe(found));
    CHECK(found.severity <= tv::severity::low);
  }
  CHECK(seen.sites.size() >= layer_sites().size());
  CHECK(seen.skipped_probes == 0);
}

} // namespace

TEST_CASE("a healthy model raises nothing, and its logits keep every bit") {
  const llama_model_ptr model = load_model();
  const llama_context_params params = with_flash_attention(GENERATE(true, false));
  session bare(model.get(), params);
  watched layers(model, {}, params);
  watched nodes(model, {.nodes = "*"}, params);
  watched<training> trained_nodes(model, {.nodes = "*"}, params);

  for (int step = 0; step < 4; ++step) {
    const auto advance = [&](session& chat) {
      REQUIRE((step == 0 ? chat.read(long_prompt) : chat.next()) == 0);
    };
    const auto follow = [&](auto& w) {
      advance(w.chat);
      CHECK_FALSE(w.debug.end_step().stop);
      CHECK(same_bits(w.chat.logits(), bare.logits()));
    };
    advance(bare);
    follow(layers);
    follow(nodes);
    follow(trained_nodes);
  }
  CHECK(bare.text().starts_with(" Paris"));
  check_silent(layers);
  check_silent(nodes);
  check_silent(trained_nodes);
}

TEST_CASE("the training preset stays silent through a long answer and a second prompt") {
  const llama_model_ptr model = load_model();
  watched<training> w(model);
  for (int step = 0; step < 120; ++step) {
    REQUIRE((step % 100 == 0 ? w.chat.read("Once upon a time") : w.chat.next()) == 0);
    w.debug.end_step();
  }
  check_silent(w);
}

TEST_CASE("micro-batches, a quantized cache, a shift and a sampler in the graph raise nothing") {
  const llama_model_ptr model = load_model();
  const llama_sampler_ptr sampler(llama_sampler_chain_init(llama_sampler_chain_default_params()));
  llama_sampler_chain_add(sampler.get(), llama_sampler_init_min_p(0.1F, 1));
  llama_sampler_chain_add(sampler.get(), llama_sampler_init_top_k(20));
  llama_sampler_chain_add(sampler.get(), llama_sampler_init_top_p(0.5F, 1));
  llama_sampler_chain_add(sampler.get(), llama_sampler_init_temp(0.8F));
  llama_sampler_chain_add(sampler.get(), llama_sampler_init_dist(1));
  llama_sampler_seq_config sampling{0, sampler.get()};

  llama_context_params params = with_flash_attention(true);
  params.n_ubatch = 2;
  params.type_k = params.type_v = GGML_TYPE_Q8_0;
  params.samplers = &sampling;
  params.n_samplers = 1;
  watched w(model, {.nodes = "*"}, params);
  REQUIRE(w.chat.read(short_prompt) == 0);
  CHECK(std::ranges::count(w.seen().sites, "l_out-0") == 3);
  CHECK(std::ranges::count(w.seen().sites, "top_p_logits") == 1);
  w.debug.end_step();

  llama_memory_t cache = llama_get_memory(w.chat.context());
  llama_memory_seq_rm(cache, 0, 1, 2);
  llama_memory_seq_add(cache, 0, 2, -1, -1);
  REQUIRE(w.chat.read(" Paris") == 0);
  CHECK(std::ranges::count(w.seen().sites, "l_out-0") == 4);
  check_silent(w);
}

TEST_CASE("the default is the layers' outputs, each of which is an op") {
  const llama_model_ptr model = load_model();
  watched w(model);
  REQUIRE(w.chat.read(short_prompt) == 0);
  CHECK(w.seen().sites == layer_sites());
  CHECK(w.seen().outputs == layer_sites());
  CHECK(w.seen().op_at("l_out-7").type == "layer");
  CHECK(w.seen().op_at("l_out-7").inputs == names{"l_out-6"});
  CHECK(w.seen().op_at("l_out-7").nanoseconds.has_value());

  // Only the first graph was audited.
  CHECK(std::exchange(w.counter.cuts, 0) == layer_sites().size() + std::size_t{4} * 30);
  REQUIRE(w.chat.next() == 0);
  CHECK(w.counter.cuts == layer_sites().size());
}

TEST_CASE("every node has one name, the same in a prompt and in each decode") {
  const llama_model_ptr model = load_model();
  watched w(model, {.nodes = "*"}, with_flash_attention(GENERATE(true, false)));
  REQUIRE(w.chat.read(long_prompt) == 0);
  const names first = w.seen().sites;
  CHECK(first.size() > 450);
  CHECK(std::set(first.begin(), first.end()).size() == first.size());
  CHECK(w.seen().outputs == layer_sites());
  CHECK(w.seen().op_at("Qcur-3").inputs == names{"blk.3.attn_q.weight", "attn_norm-3"});
  CHECK(w.seen().op_at("Qcur-3#2").type == "ROPE");
  CHECK(w.seen().op_at("ffn_inp-29").inputs ==
        names{"attn_out-29/GET_ROWS", "attn_out-29/GET_ROWS#2"});
  CHECK(std::ranges::count(w.seen().ops, "nodes", &recorder::op::type) == 0);
  for (int step = 0; step < 2; ++step) {
    w.seen().sites.clear();
    REQUIRE(w.chat.next() == 0);
    CHECK(w.seen().sites == first);
  }
}

TEST_CASE("a pattern finds a node, and a view that has a name of its own") {
  const llama_model_ptr model = load_model();
  watched w(model, {.nodes = "Qcur-3|kqv_out-3"}, with_flash_attention(true));
  REQUIRE(w.chat.read(short_prompt) == 0);
  CHECK(w.seen().sites == names{"Qcur-3", "Qcur-3#2", "kqv_out-3"});
}

TEST_CASE("a non-finite weight is traced to its layer, and on every node to its op") {
  struct fault {
    const char* weight;
    const char* layer; ///< a part of the site's name, as a NaN may not reach the layer's output
    const char* node;
  };
  const llama_model_ptr model = load_model();
  for (const fault& each : {fault{"blk.7.ffn_down.weight", "l_out-7", "ffn_out-7"},
                            fault{"blk.7.ffn_gate.weight", "-7", "ffn_gate-7"},
                            fault{"blk.12.attn_k.weight", "-12", "Kcur-12"},
                            fault{"blk.12.attn_v.weight", "-12", "Vcur-12"},
                            fault{"blk.0.attn_norm.weight", "-0", "attn_norm-0"},
                            fault{"output_norm.weight", "result_", "result_norm"}}) {
    INFO(each.weight);
    const poisoned_weight poison(model.get(), each.weight);
    watched layers(model);
    layers.chat.read(short_prompt);
    CHECK(layers.debug.end_step().stop);
    CHECK(contains(layers.only_finding().site, each.layer));
    CHECK(contains(layers.only_finding().advice, "Watch every node"));

    watched nodes(model, {.nodes = "*"});
    CHECK(nodes.chat.read(short_prompt) == aborted);
    CHECK(nodes.only_finding().site == each.node);
    CHECK(contains(nodes.only_finding().advice, std::string("the weight \"") + each.weight));
  }
}

TEST_CASE("an audit finds a NaN that quantized products hide, and follows it while it lasts") {
  const llama_model_ptr model = load_model();
  watched<training> w(model, {.audit_period = 4});
  REQUIRE(w.chat.read(short_prompt) == 0);
  w.debug.end_step();
  const poisoned_weight poison(model.get(), "blk.7.ffn_gate.weight");
  for (int step = 1; step < 10; ++step) {
    REQUIRE(w.chat.next() == 0);
    w.debug.end_step();
  }
  REQUIRE(tv::summarize(tv::view(w.chat.logits().data(), {1000})).nan_count == 0);
  CHECK(w.only_finding().site == "ffn_swiglu-7");
  CHECK(w.only_finding().step == 4);
  CHECK(w.only_finding().last_step == 9);
  CHECK(contains(w.only_finding().advice, R"(The quantized product "ffn_out-7")"));
}

TEST_CASE("a stop aborts the decode and undoes its batch, until the pipeline resumes") {
  const std::string_view prompt = GENERATE(short_prompt, long_prompt);
  const llama_model_ptr model = load_model();
  fixture::observer user{.wants = [](const ggml_tensor& node) {
    return std::string_view(node.name).starts_with("l_out-");
  }};
  llama_context_params params = context_params();
  user.install(params);
  watched w(model, {}, params);
  {
    const poisoned_weight poison(model.get(), "blk.2.ffn_down.weight");
    CHECK(w.chat.read(prompt) == aborted);
  }
  CHECK(w.debug.end_step().stop);
  CHECK(user.seen == names{"l_out-0", "l_out-1", "l_out-2"});
  CHECK(llama_memory_seq_pos_max(llama_get_memory(w.chat.context()), 0) == -1);
  CHECK(w.chat.read(prompt) == aborted);

  w.debug.resume();
  w.seen().sites.clear();
  REQUIRE(w.chat.read(prompt) == 0);
  CHECK(w.seen().sites == layer_sites());
  REQUIRE(w.chat.next() == 0);
  CHECK(w.chat.text() == " Paris");
}

TEST_CASE("a stop leaves the earlier micro-batches in the cache") {
  const llama_model_ptr model = load_model();
  int passes = 0;
  fixture::observer user{
      .wants = [](const ggml_tensor& node) { return std::string_view(node.name) == "l_out-2"; },
      .sees =
          [&](ggml_tensor& node) {
            if (++passes == 3) {
              *static_cast<float*>(node.data) = std::numeric_limits<float>::quiet_NaN();
            }
            return true;
          }};
  llama_context_params params = context_params();
  params.n_ubatch = 4;
  user.install(params);
  watched w(model, {}, params);
  CHECK(w.chat.read(long_prompt) == aborted);
  CHECK(llama_memory_seq_pos_max(llama_get_memory(w.chat.context()), 0) == 7);
}

TEST_CASE("an action's exception waits until llama.cpp has returned") {
  const llama_model_ptr model = load_model();
  watched<throwing> w(model);
  {
    const poisoned_weight poison(model.get(), "blk.2.ffn_down.weight");
    CHECK(w.chat.read(short_prompt) == aborted);
    CHECK_THROWS_AS(w.debug.end_step(), tv::finding_error);

    const auto request = w.debug.scope("one");
    int status = 0;
    CHECK_THROWS_AS(w.watch.run(request, [&] { status = w.chat.read(short_prompt); }),
                    tv::finding_error);
    CHECK(status == aborted);
  }
  CHECK(w.chat.read(short_prompt) == 0);
  CHECK_NOTHROW(w.debug.end_step());
}

TEST_CASE("the user's callbacks see what they saw before") {
  const llama_model_ptr model = load_model();
  const auto wants = [](const ggml_tensor& node) { return node.op == GGML_OP_RESHAPE; };
  fixture::observer alone{wants};
  fixture::observer beside{wants};
  llama_context_params params = context_params();
  alone.install(params);
  REQUIRE(session(model.get(), params).read(short_prompt) == 0);

  bool cancelled = false;
  beside.install(params);
  params.abort_callback = [](void* flag) { return *static_cast<bool*>(flag); };
  params.abort_callback_data = &cancelled;
  watched w(model, {.nodes = GENERATE("", "*")}, params);
  REQUIRE(w.chat.read(short_prompt) == 0);
  CHECK(alone.seen.size() >= 90);
  CHECK(beside.seen == alone.seen);
  CHECK(beside.asked == alone.asked);
  cancelled = true;
  CHECK(w.chat.next() == aborted);
}

TEST_CASE("a bad request stops only itself, and an unwatched one cuts no graph") {
  const llama_model_ptr model = load_model();
  watched w(model, {.audit_period = 0});
  const auto serve = [&](const recorded::scope_type& request) {
    llama_memory_clear(llama_get_memory(w.chat.context()), true);
    w.counter.cuts = 0;
    return w.watch.run(request, [&] { return w.chat.read(short_prompt); });
  };
  const auto bad = w.debug.scope("bad");
  {
    const poisoned_weight poison(model.get(), "blk.2.ffn_down.weight");
    CHECK(serve(bad) == aborted);
  }
  CHECK(bad.end_step().stop);
  CHECK(w.only_finding().scope == "bad");

  CHECK(serve(w.debug.scope("good")) == 0);
  CHECK(w.counter.cuts == layer_sites().size());
  CHECK(serve(bad) == aborted);

  w.debug.watch_one_in(0);
  CHECK(serve(w.debug.scope("passed over")) == 0);
  CHECK(w.counter.cuts == 0);

  CHECK(w.chat.next() == 0); // the pipeline's own again
  CHECK(w.counter.cuts == layer_sites().size());
  CHECK_FALSE(w.debug.end_step().stop);
}

TEST_CASE("contexts in two threads share a pipeline, and one is poisoned") {
  const llama_model_ptr model = load_model();
  fixture::observer saboteur{
      .wants = [](const ggml_tensor& node) { return std::string_view(node.name) == "ffn_out-4"; },
      .sees =
          [](ggml_tensor& node) {
            *static_cast<float*>(node.data) = std::numeric_limits<float>::infinity();
            return true;
          }};
  const recorded debug;
  llama_context_params params[] = {context_params(), context_params()};
  saboteur.install(params[1]);
  tv::ggml_watch<> watches[] = {tv::attach(debug, params[0]), tv::attach(debug, params[1])};
  session chats[] = {{model.get(), params[0]}, {model.get(), params[1]}};
  const auto serve = [&](int id) {
    const auto request = debug.scope(id);
    return watches[id].run(request, [&] { return chats[id].read(short_prompt); });
  };
  auto poisoned = std::async(std::launch::async, serve, 1);
  CHECK(serve(0) == 0);
  CHECK(poisoned.get() == aborted);
  const std::vector<tv::finding> findings = debug.snapshot().findings;
  REQUIRE(findings.size() == 1);
  CHECK(findings[0].scope == "1");
  CHECK(findings[0].site == "l_out-4");
}

TEST_CASE("a model that names no layers is watched at every node") {
  const llama_model_ptr model = load_model();
  recorded debug;
  llama_context_params params = context_params();
  const auto watch = tv::attach(debug, params);
  tv::ggml_callback ours{params.cb_eval, params.cb_eval_user_data};
  params.cb_eval_user_data = &ours;
  params.cb_eval = [](ggml_tensor* node, bool ask, void* inner) {
    if (std::string_view(node->name).starts_with("l_out-")) {
      node->name[0] = 'x';
    }
    const auto [function, data] = *static_cast<tv::ggml_callback*>(inner);
    return function(node, ask, data);
  };
  REQUIRE(session(model.get(), params).read(short_prompt) == 0);
  CHECK(std::ranges::count(debug.get<recorder>().sites, "ffn_up-1") == 1);
}

TEST_CASE("a context outlives its watch and its pipeline") {
  const llama_model_ptr model = load_model();
  llama_context_params params = context_params();
  std::optional<fixture::cut_counter> counter;
  std::optional<session> chat;
  {
    const recorded debug;
    const auto watch = tv::attach(debug, params, {.audit_period = 0});
    counter.emplace(params);
    REQUIRE(chat.emplace(model.get(), params).read(short_prompt) == 0);
  }
  CHECK(chat->next() == 0);
  CHECK(counter->cuts == layer_sites().size());
}

TEST_CASE("with nothing enabled, attach installs nothing") {
  const tv::pipeline<tv::backend::ggml, tv::when<false, tv::preset::guard>> off;
  llama_context_params params = context_params();
  auto watch = tv::attach(off, params);
  STATIC_CHECK(std::is_empty_v<decltype(watch)>);
  CHECK(params.cb_eval == nullptr);
  CHECK(params.abort_callback == nullptr);
  CHECK(watch.run(off.scope(1), [] { return 7; }) == 7);
}

TEST_CASE("a NaN in an unused slot of the cache is named, with its cache") {
  const bool keys = GENERATE(true, false);
  const std::string name = keys ? "cache_k_l3" : "cache_v_l3";
  constexpr std::int64_t slot = 40;
  ggml_tensor* cache = nullptr;
  fixture::observer finder{.wants = [&](const ggml_tensor& node) {
    cache = node.view_src != nullptr && node.view_src->name == name ? node.view_src : cache;
    return false;
  }};
  llama_context_params params = with_flash_attention(false);
  finder.install(params);
  const llama_model_ptr model = load_model();
  watched w(model, {.nodes = "*"}, params);
  REQUIRE(w.chat.read(short_prompt) == 0);
  w.debug.end_step();

  // Without flash attention, the values lie transposed.
  REQUIRE(cache != nullptr);
  const std::int64_t position = keys ? slot * cache->ne[0] + 7 : 7 * cache->ne[1] + slot;
  const tv::float16 poison = tv::float16::nearest(std::numeric_limits<double>::quiet_NaN());
  ggml_backend_tensor_set(cache, &poison, static_cast<std::size_t>(position) * sizeof(poison),
                          sizeof(poison));
  static_cast<void>(w.chat.next());
  const tv::root_cause cause = w.only_finding().cause.value_or(tv::root_cause{});
  CHECK(cause.mechanism == tv::mechanism::bad_cache);
  CHECK(cause.input == name);
  CHECK(cause.slot == slot);
}

namespace {

using attention_pipeline = tv::pipeline<tv::backend::ggml, tv::attention_analysis>;

/// A context whose attention is analysed. `tamper` may change a node's values before they are.
struct attending {
  attending(
      const llama_model_ptr& model, llama_context_params params, std::string_view nodes,
      const std::function<void(ggml_tensor&)>& tamper = [](ggml_tensor&) {})
      : watch(tv::attach(debug, params, {.nodes = nodes, .audit_period = 0})) {
    const tv::ggml_callback ours{params.cb_eval, params.cb_eval_user_data};
    front.wants = [=](const ggml_tensor& node) {
      // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): ggml's callback takes no const
      const bool wanted = ours.function(const_cast<ggml_tensor*>(&node), true, ours.data);
      return wanted || node.op == GGML_OP_ROPE;
    };
    front.sees = [=](ggml_tensor& node) {
      tamper(node);
      return ours.function(&node, false, ours.data);
    };
    front.install(params);
    chat.emplace(model.get(), params);
  }

  int read(std::string_view prompt) {
    return chat ? chat->read(prompt) : -1;
  }

  [[nodiscard]] tv::attention_result result() const {
    return debug.get<tv::attention_analysis>().result();
  }

  attention_pipeline debug{tv::attention_analysis{.causal = "*"}};
  tv::ggml_watch<> watch;
  fixture::observer front;
  std::optional<session> chat;
};

constexpr std::string_view attention_nodes = "kq_soft_max-*|__fattn__-*|l_out-*";

std::string attention_site(bool flash, int layer) {
  return (flash ? "__fattn__-" : "kq_soft_max-") + std::to_string(layer);
}

bool is_called(const ggml_tensor& node, std::string_view name) {
  return node.name == name;
}

} // namespace

TEST_CASE("a pretrained model's sinks and massive activations raise nothing, fused or not") {
  const llama_model_ptr model = load_model();
  std::vector<tv::attention_result> results;
  for (const bool flash : {false, true}) {
    llama_context_params params = with_flash_attention(flash);
    params.n_ubatch = 24; // so the second part has a cache before it
    attending w(model, params, attention_nodes);
    REQUIRE(w.read(long_prompt) == 0);
    w.debug.end_step();
    REQUIRE(w.read(" Paris") == 0);
    CHECK(w.debug.snapshot().findings.empty());

    const tv::attention_result& result = results.emplace_back(w.result());
    REQUIRE(result.heads.size() == std::size_t{30} * 9);
    CHECK(std::ranges::count(result.heads, 0.0, &tv::attention_head::leaked_mass) == 270);
    // As in the weights that transformers gives for this prompt.
    const tv::attention_head& parked = result.heads.at(18 * 9 + 8);
    CHECK(parked.site == attention_site(flash, 18));
    CHECK(parked.pattern == tv::head_pattern::sink);
    CHECK(parked.entropy.value_or(1) < 0.01);
    CHECK(std::ranges::count_if(result.residuals, &tv::residual_peak::massive) > 10);
  }
  for (std::size_t i = 0; i < results[0].heads.size(); ++i) {
    CAPTURE(i);
    const tv::attention_head& read = results[0].heads[i];
    const tv::attention_head& recomputed = results[1].heads[i];
    CHECK(std::abs(read.entropy.value_or(2) - recomputed.entropy.value_or(4)) < 0.03);
  }
}

TEST_CASE("a mask that lets one layer see a later token is placed") {
  const bool flash = GENERATE(true, false);
  const llama_model_ptr model = load_model();
  ggml_tensor* mask = nullptr;
  attending w(model, with_flash_attention(flash), attention_nodes, [&](ggml_tensor& node) {
    if (is_called(node, attention_site(flash, 0))) {
      mask = node.src[flash ? 3 : 1];
    } else if (is_called(node, "l_out-11") || is_called(node, "l_out-12")) {
      const float value = is_called(node, "l_out-11") ? 0 : -std::numeric_limits<float>::infinity();
      const ggml_fp16_t half = ggml_fp32_to_fp16(value);
      ggml_backend_tensor_set(mask, flash ? static_cast<const void*>(&half) : &value,
                              2 * mask->nb[1] + 4 * mask->nb[0], mask->nb[0]);
    }
  });
  REQUIRE(w.read(short_prompt) == 0);
  const tv::finding found = fixture::only_finding(w.debug);
  CHECK(found.kind == "attention_mask_leak");
  CHECK(found.site == attention_site(flash, 12));
  CHECK(found.measured("query") == 2);
  CHECK(found.measured("key") == 4);
}

TEST_CASE("a softmax that passes its own mask in one head is placed") {
  const llama_model_ptr model = load_model();
  attending w(model, with_flash_attention(false), attention_nodes, [](ggml_tensor& node) {
    if (is_called(node, "kq_soft_max-7")) {
      float* const row = static_cast<float*>(node.data) + (5 * node.ne[1] + 3) * node.ne[0];
      std::swap(row[0], row[100]);
    }
  });
  REQUIRE(w.read(short_prompt) == 0);
  const tv::finding found = fixture::only_finding(w.debug);
  CHECK(found.site == "kq_soft_max-7");
  CHECK(found.measured("head") == 5);
  CHECK(found.measured("heads_at_fault") == 1);
  CHECK(contains(found.message, "own mask hides, most of it on key 100"));
}

TEST_CASE("a head whose queries are far too large has collapsed, and is placed") {
  const bool flash = GENERATE(true, false);
  const llama_model_ptr model = load_model();
  attending w(model, with_flash_attention(flash), attention_nodes, [](ggml_tensor& node) {
    if (node.op == GGML_OP_ROPE && is_called(node, "Qcur-1")) {
      for (std::int64_t i = 0; i < ggml_nelements(&node); ++i) {
        static_cast<float*>(node.data)[i] *= i / node.ne[0] % node.ne[1] == 4 ? 100.F : 1.F;
      }
    }
  });
  REQUIRE(w.read(std::string(long_prompt) + " Paris. " + std::string(long_prompt)) == 0);
  const tv::finding found = fixture::only_finding(w.debug);
  CHECK(found.kind == "attention_collapse");
  CHECK(found.site == attention_site(flash, 1));
  CHECK(found.measured("head") == 4);
  CHECK(found.measured("heads_at_fault") == 1);
}

TEST_CASE("recomputed weights are ggml's own, with ALiBi, a cap on the logits and sinks") {
  const ggml_backend_ptr cpu(ggml_backend_dev_init(fixture::cpu_device(), nullptr));
  ggml_backend_t backends[] = {cpu.get()};
  const ggml_backend_sched_ptr runner(
      ggml_backend_sched_new(backends, nullptr, 1, 64, false, false));
  const attention_pipeline debug;
  const auto watch = tv::attach(debug, runner.get(), {.nodes = "*"});

  const ggml_context_ptr context(ggml_init({std::size_t{1} << 20U, nullptr, true}));
  ggml_context* const g = context.get();
  ggml_tensor* const q = ggml_new_tensor_4d(g, GGML_TYPE_F32, 8, 5, 6, 2);
  ggml_tensor* const k = ggml_new_tensor_4d(g, GGML_TYPE_F32, 8, 7, 3, 2);
  ggml_tensor* const bias = ggml_new_tensor_2d(g, GGML_TYPE_F32, 7, 5);
  ggml_tensor* const sinks = ggml_new_tensor_1d(g, GGML_TYPE_F32, 6);
  const ggml_backend_buffer_ptr memory(ggml_backend_alloc_ctx_tensors(g, cpu.get()));
  for (ggml_tensor* const input : {q, k, bias, sinks}) {
    for (std::int64_t i = 0; i < ggml_nelements(input); ++i) {
      static_cast<float*>(input->data)[i] = 2 * std::sin(static_cast<float>(i * i + input->ne[1]));
    }
  }
  ggml_tensor* const mask = ggml_cast(g, bias, GGML_TYPE_F16);
  ggml_tensor* const fused = ggml_flash_attn_ext(g, q, k, k, mask, 0.5F, 4, 3);
  ggml_tensor* const capped = ggml_tanh(g, ggml_scale(g, ggml_mul_mat(g, k, q), 0.5F / 3));
  ggml_tensor* const plain = ggml_soft_max_ext(g, capped, mask, 3, 4);
  ggml_flash_attn_ext_add_sinks(fused, sinks);
  ggml_soft_max_add_sinks(plain, sinks);
  ggml_cgraph* const nodes = ggml_new_graph_custom(g, 64, false);
  ggml_build_forward_expand(nodes, fused);
  ggml_build_forward_expand(nodes, plain);
  REQUIRE(ggml_backend_sched_graph_compute(runner.get(), nodes) == GGML_STATUS_SUCCESS);

  const std::vector<tv::attention_head> heads = debug.get<tv::attention_analysis>().result().heads;
  REQUIRE(heads.size() == 12);
  for (std::size_t i = 0; i < 6; ++i) {
    CHECK(std::abs(heads[i].entropy.value_or(2) - heads[i + 6].entropy.value_or(4)) < 1e-5);
  }
  CHECK(debug.snapshot().findings.empty());
}
