#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>

#include <tensorvigil/act/log_warning.hpp>
#include <tensorvigil/analyze/attention_analysis.hpp>
#include <tensorvigil/analyze/made_by.hpp>
#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/pipeline/pipeline.hpp>

#include "support/captured_log.hpp"
#include "support/counting_source.hpp"
#include "support/only_finding.hpp"

namespace tv = tensorvigil;

namespace {

using Catch::Matchers::WithinAbs;
using fixture::contains;
using fixture::only_finding;
using floats = std::vector<float>;
using debugger =
    tv::pipeline<tv::backend::raw, tv::on<tv::attention_analysis, tv::act::log_warning>>;

constexpr double masked = -1e9;

struct watched {
  explicit watched(const tv::attention_analysis& settings = {.weights = "attn*"},
                   const tv::debug_config& config = {})
      : debug(log.sink(), settings, config) {}

  [[nodiscard]] tv::attention_result result() const {
    return debug.get<tv::attention_analysis>().result();
  }

  [[nodiscard]] bool notes(const char* part) const {
    return std::ranges::any_of(result().to_analysis().notes,
                               [&](const std::string& note) { return contains(note, part); });
  }

  [[nodiscard]] bool silent() const {
    return debug.snapshot().findings.empty();
  }

  fixture::captured_log log;
  debugger debug;
};

/// Logits and their softmax, as [batch, heads, tokens, tokens]. `head` counts on through the batch.
struct layer {
  layer(int batch, int heads, int tokens, const std::function<double(int, int, int)>& logit)
      : shape(batch, heads, tokens, tokens) {
    for (int row = 0; row < batch * heads * tokens; ++row) {
      for (int key = 0; key < tokens; ++key) {
        logits.push_back(static_cast<float>(logit(row / tokens, row % tokens, key)));
      }
      const auto first = logits.end() - tokens;
      const double most = *std::max_element(first, logits.end());
      double sum = 0;
      std::for_each(first, logits.end(), [&](double each) { sum += std::exp(each - most); });
      std::for_each(first, logits.end(), [&](double each) {
        weights.push_back(static_cast<float>(std::exp(each - most) / sum));
      });
    }
  }

  void show(const auto& debug, const char* site = "attn") const {
    debug.activation(site, tv::view(weights.data(), shape));
  }

  void show_op(const debugger& debug, const char* site = "softmax") const {
    const tv::view input(logits.data(), shape);
    debug.activation(site, tv::view(weights.data(), shape), tv::made_by("softmax", {{"x", input}}));
  }

  tv::axes shape;
  floats logits;
  floats weights;
};

double noise(int head, int query, int key) {
  return std::sin(std::pow(31.0 * head + 7.0 * query + 1.3 * key * (query + 1), 2));
}

double causal_noise(int head, int query, int key) {
  return key <= query ? noise(head, query, key) : masked;
}

floats wave(std::size_t count, double rate, float size = 1) {
  floats out(count);
  for (std::size_t i = 0; i < count; ++i) {
    out[i] = size * static_cast<float>(std::sin(rate * static_cast<double>(i * i)));
  }
  return out;
}

} // namespace

TEST_CASE("a head's figures are NumPy's, whether its weights are read or recomputed") {
  // wave = lambda n, a: np.sin(a * np.arange(n) ** 2.0).astype("f4").astype("f8")
  // q, k = 2 * wave(192, .37).reshape(4, 6, 8), wave(96, .11).reshape(2, 6, 8).repeat(2, 0)
  // s = np.where(np.tri(6), q @ k.mT / 8**.5, -np.inf)
  // p = (np.exp(s) / np.exp(s).sum(-1, keepdims=True))[:, 1:]
  // H = lambda p: -(p * np.log2(p + 1e-300)).sum(-1)
  // js = (H((p[:, None] + p) / 2) - (H(p)[:, None] + H(p)) / 2).mean(-1) + np.eye(4)
  // np.c_[(H(p) / np.log2(np.r_[2:7])).mean(-1), p[..., 0].mean(-1),
  //       (p * abs(np.c_[1:6] - np.r_[:6])).sum(-1).mean(-1), s.max((1, 2)), js.min(1),
  //       js.argmin(1)]
  constexpr double numpy[4][6] = {
      {0.928623921, 0.287382929, 1.535490737, 1.210174221, 0.079226601, 3},
      {0.843842810, 0.440844582, 1.724458907, 1.858223522, 0.168048890, 0},
      // NOLINTNEXTLINE(modernize-use-std-numbers): 1.4149 is no square root
      {0.835552831, 0.257506577, 1.414867179, 1.767605613, 0.093799490, 0},
      {0.768024079, 0.254888285, 1.378789445, 2.479338114, 0.079226601, 0}};
  const floats q = wave(192, 0.37, 2);
  const floats k = wave(96, 0.11);
  const watched w;
  layer(1, 4, 6, [&](int head, int query, int key) {
    const auto first = q.begin() + std::ptrdiff_t{8} * (head * 6 + query);
    const auto second = k.begin() + std::ptrdiff_t{8} * (head / 2 * 6 + key);
    return key <= query ? std::inner_product(first, first + 8, second, 0.0) / std::sqrt(8.0)
                        : masked;
  }).show_op(w.debug);

  std::uint8_t allowed[36] = {};
  for (int i = 0; i < 36; ++i) {
    allowed[i] = i % 6 <= i / 6 ? 1 : 0;
  }
  const tv::view queries(q.data(), {1, 4, 6, 8});
  const tv::view keys(k.data(), {1, 2, 6, 8});
  const tv::view mask(allowed, tv::dtype::boolean, {6, 6});
  w.debug.activation("fused", queries,
                     tv::made_by("scaled_dot_product_attention",
                                 {{"q", queries}, {"k", keys}, {"v", keys}, {"mask", mask}}));
  const tv::attention_result result = w.result();
  REQUIRE(result.heads.size() == 8);
  for (const tv::attention_head& head : result.heads) {
    CAPTURE(head.site, head.head);
    const auto& [entropy, first, distance, logit, divergence, nearest] = numpy[head.head];
    CHECK_THAT(head.entropy.value_or(-1), WithinAbs(entropy, 1e-6));
    CHECK_THAT(head.first_key_mass.value_or(-1), WithinAbs(first, 1e-6));
    CHECK_THAT(head.distance.value_or(-1), WithinAbs(distance, 1e-6));
    CHECK_THAT(head.max_logit.value_or(-1), WithinAbs(logit, 1e-6));
    CHECK_THAT(head.divergence.value_or(-1), WithinAbs(divergence, 1e-6));
    CHECK(head.nearest_head == static_cast<std::size_t>(nearest));
    CHECK(head.row_sum_error.has_value() == (head.site == "softmax"));
  }
  CHECK(w.silent());
  CHECK(w.notes("its kernel was not checked"));
  CHECK(w.notes("No mask was checked"));
}

TEST_CASE("sharp heads on a sink or a neighbour, and copies, are named and raise nothing") {
  const watched w({.weights = "attn", .causal = "*"});
  const layer sharp(1, 7, 40, [](int head, int query, int key) {
    const int targets[] = {0, query - 1, query, std::max(query - 5, 0)};
    if (key > query || head > 4) {
      return 3 * causal_noise(5, query, key);
    }
    return head < 4 && key == targets[head] ? 80.0 : 0.0;
  });
  for (int step = 0; step < 3; ++step) {
    sharp.show(w.debug);
    w.debug.end_step();
  }
  CHECK(w.silent());
  const std::vector<tv::attention_head> heads = w.result().heads;
  CHECK(heads.at(0).pattern == tv::head_pattern::sink);
  CHECK(heads.at(1).pattern == tv::head_pattern::previous_token);
  CHECK(heads.at(2).pattern == tv::head_pattern::self);
  CHECK(heads.at(4).pattern == tv::head_pattern::uniform);
  CHECK(heads.at(6).nearest_head == 5);
  CHECK(heads.at(6).redundant());
  CHECK(std::ranges::count_if(heads, &tv::attention_head::redundant) == 2);
  const tv::analysis table = w.result().to_analysis();
  CHECK(table.rows.at(1).size() == table.columns.size());
  CHECK(table.rows.at(1).at(10) == tv::analysis::cell("_@______"));
}

TEST_CASE("one wrong mask in every layer and step is one finding, at its head, query and key") {
  const watched w({.weights = "attn*", .causal = "attn?"});
  const layer leaky(2, 3, 8, [](int head, int query, int key) {
    return key <= query || (head == 4 && query == 2 && key == 6) ? 0 : masked;
  });
  leaky.show(w.debug, "attn_cross");
  for (int step = 0; step < 3; ++step) {
    leaky.show(w.debug, "attn1");
    leaky.show(w.debug, "attn2");
    w.debug.end_step();
  }
  const tv::finding found = only_finding(w.debug);
  CHECK(found.kind == "attention_mask_leak");
  CHECK(found.site == "attn1");
  CHECK(contains(found.message, "head 1 gives query 2 of batch entry 1 a weight of 0.25"));
  CHECK(found.measured("key") == 6);
  CHECK(w.result().heads.at(7).fault == tv::attention_fault::mask_leak);
  CHECK_THAT(w.result().heads.at(7).entropy.value_or(0), WithinAbs(1, 1e-6));
  CHECK(w.log.count("causal mask") == 1);

  leaky.show(w.debug.scope("request"), "attn1");
  w.debug.resume();
  leaky.show(w.debug, "attn2");
  CHECK(w.debug.snapshot().findings.size() == 3);
}

TEST_CASE("an inverted causal mask is a leak, though it leaves no key that may be seen") {
  const watched w({.causal = "*"});
  layer(1, 2, 4, [](int, int query, int key) { return key > query ? 0 : masked; }).show_op(w.debug);
  CHECK(only_finding(w.debug).measured("leaked_mass") > 0.99);
}

TEST_CASE("padding is checked against the declared lengths") {
  const bool left = GENERATE(false, true);
  const layer padded(2, 2, 8, [&](int head, int query, int key) {
    return head >= 2 && (left ? key < 3 : key >= 5) ? masked : noise(head, query, key);
  });
  watched w;
  const auto show = [&](std::vector<std::int64_t> lengths) {
    w.debug.get<tv::attention_analysis>().declare({std::move(lengths), left});
    padded.show(w.debug);
  };
  show({8, 5});
  CHECK(w.result().heads.at(0).rows == 13);
  CHECK(w.result().heads.at(0).leaked_mass == 0);
  CHECK_FALSE(w.notes("does not fit"));
  show({8, 4, 4});
  show({9, 4});
  CHECK(w.notes("does not fit"));
  CHECK(w.silent());
  show({8, 4});
  CHECK(only_finding(w.debug).measured("key") == (left ? 3 : 4));
  CHECK(contains(only_finding(w.debug).message, "padding"));
}

TEST_CASE("a row that is masked entirely is a fault only if its query is known to be real") {
  watched w;
  const layer blind(1, 2, 4, [](int, int query, int) { return query == 2 ? masked : 0; });
  blind.show_op(w.debug);
  CHECK(w.silent());
  CHECK(w.result().heads.at(0).masked_rows == 1);
  w.debug.get<tv::attention_analysis>().declare({.lengths = {4}});
  blind.show_op(w.debug);
  CHECK(only_finding(w.debug).kind == "attention_masked_row");
}

TEST_CASE("the queries follow a cache, whose unused end must be declared") {
  watched w({.weights = "attn", .causal = "*"});
  const floats weights = {0.25F, 0.25F, 0.25F, 0.25F, 0, 0};
  w.debug.activation("attn", tv::view(weights.data(), {1, 6}));
  CHECK(w.silent());
  w.debug.get<tv::attention_analysis>().declare({.first_query = 2});
  w.debug.activation("attn", tv::view(weights.data(), {1, 6}));
  CHECK(only_finding(w.debug).measured("key") == 3);
}

TEST_CASE("each row has its turn, and one that does not sum to 1 is found") {
  const watched w({.weights = "attn", .heads = 2, .max_rows = 4});
  layer wrong(2, 2, 8, noise);
  wrong.weights.at((3 * 8 + 6) * 8 + 1) += 0.5F;
  wrong.shape = {4, 8, 8};
  for (int step = 0; step < 4; ++step) {
    wrong.show(w.debug);
  }
  CHECK(w.result().heads.at(0).rows == 16);
  CHECK(contains(only_finding(w.debug).message,
                 "head 1 gives query 6 of batch entry 1 weights that sum to 1.5,"));
  CHECK(w.notes("max_rows"));
}

TEST_CASE("a collapse is placed, and the growth that goes with it is no second finding") {
  const watched w;
  for (const double scale : {1.0, 3.0, 500.0, 1e5}) {
    layer(1, 3, 48, [&](int head, int query, int key) {
      return key <= query
                 ? (head == 1 ? scale : 1) * (noise(head, query, key) + noise(9, query, key))
                 : masked;
    }).show_op(w.debug);
    CHECK(w.silent() == (scale < 500));
    w.debug.end_step();
  }
  CHECK(only_finding(w.debug).kind == "attention_collapse");
  CHECK(only_finding(w.debug).measured("head") == 1);
}

TEST_CASE("a layer whose heads are all on one key has collapsed, even if that is a sink") {
  const watched w;
  for (const int sharp : {3, 4}) {
    layer(1, 4, 16, [&](int head, int query, int key) {
      return head < sharp && key == 0 ? 80 : noise(head, query, key);
    }).show(w.debug);
    CHECK(w.silent() == (sharp == 3));
  }
  CHECK(only_finding(w.debug).measured("heads_at_fault") == 4);
}

TEST_CASE("logits are at fault if they have grown, and not if they were always large") {
  const watched w;
  for (const double grown : {20.0, 900.0, 3000.0}) {
    layer(1, 2, 40, [&](int head, int, int key) {
      return head == 0 ? 5000 : grown * (key == 0 ? 1 : 0);
    }).show_op(w.debug);
    CHECK(w.silent() == (grown < 1000));
  }
  CHECK(contains(only_finding(w.debug).message,
                 "head 1 has logits of up to 3000, which were at most 20"));
}

TEST_CASE("what is no attention, or cannot be read as such, raises nothing and is noted") {
  const watched w;
  const floats values(16, 0.5F);
  const tv::view square(values.data(), {1, 4, 2, 2});
  const tv::view wide(values.data(), {1, 2, 2, 4});
  w.debug.activation("classes", tv::view(values.data(), {8, 2}), tv::made_by("softmax", {}));
  w.debug.activation("log", square, tv::made_by("log_softmax", {}));
  w.debug.activation("channels", wide, tv::made_by("softmax", {}));
  w.debug.activation("attn_flat", values);
  w.debug.activation("fused", square,
                     tv::made_by("FLASH_ATTN_EXT", {{"q", square}, {"k", wide}, {"v", wide}}));
  CHECK(w.result().heads.empty());
  CHECK(w.notes(R"(another axis, first at "channels")"));
  CHECK(w.notes(R"(rows of keys, first at "attn_flat")"));
  CHECK(w.notes(R"(could not be recomputed from its inputs, first at "fused")"));

  layer spoiled(1, 1, 4, noise);
  spoiled.weights[5] = std::numeric_limits<float>::quiet_NaN();
  spoiled.show(w.debug);
  CHECK(w.result().heads.at(0).rows == 3);
  CHECK(w.silent());
}

TEST_CASE("rows are read across blocks and strides, in any order") {
  const std::uint64_t rows[] = {2, 0, 2};
  const std::vector<double> expected = {6, 7, 8, 0, 1, 2, 6, 7, 8};
  CHECK(tv::detail::ops::read_rows(fixture::counting_source{{3, 3}, 9}, rows) == expected);
  CHECK(tv::detail::ops::read_rows(fixture::counting_source{{3, 3}, 8}, rows).empty());
  const floats transposed = {0, 3, 6, 1, 4, 7, 2, 5, 8};
  CHECK(tv::detail::ops::read_rows(tv::view(transposed.data(), {3, 3}, {1, 3}), rows) == expected);
}

TEST_CASE("each field of the attention's configuration has its effect") {
  const auto run = [](const tv::transformer_debug_config& config, bool statistics_only = false) {
    const watched w({.weights = "attn*"}, {.neural_network_debugging_config = config,
                                           .statistics_only = statistics_only});
    const layer even(1, 3, 4, [](int, int, int) { return 0; });
    even.show(w.debug, "attn1");
    even.show(w.debug, "attn2");
    w.debug.activation("l_out-0", floats{1, -2, 3, -4321, 2});
    return w.result();
  };
  const tv::attention_result all = run({});
  CHECK(all.heads.size() == 6);
  CHECK(all.heads.at(0).keys == 4);
  CHECK(all.residuals.at(0).abs_max == 4321);
  CHECK(all.residuals.at(0).median == 2);
  CHECK(all.residuals.at(0).index == tv::axes(3));
  CHECK(all.residuals.at(0).massive());
  CHECK(run({}, true).residuals.at(0).abs_max == 4352);
  CHECK(run({.enable_layer_analysis = false}).heads.empty());
  CHECK(run({.enable_cross_layer_analysis = false}).residuals.empty());
  CHECK(run({.max_layers_to_analyze = 1}).heads.size() == 3);
  CHECK(run({{.max_heads_to_analyze = 2}}).heads.size() == 4);
  CHECK(run({{.attention_threshold = 0.3}}).heads.at(0).keys == 0);
  CHECK_FALSE(run({{.enable_attention_visualization = false}}).heads.at(0).profile);
  CHECK_FALSE(run({{.enable_head_analysis = false}}).heads.at(0).entropy);
  CHECK_FALSE(run({{.enable_pattern_detection = false}}).heads.at(0).pattern);
  CHECK(watched({.max_rows = 0}).log.count("max_rows") == 1);
}

TEST_CASE("NaN weights, and settings that fit nothing, get a note") {
  const floats even(64, 0.25F);
  const floats lost(64, std::numeric_limits<float>::quiet_NaN());
  const watched w({.weights = "attn*", .causal = "*_lost", .heads = 3});
  w.debug.activation("atn", tv::view(even.data(), {4, 4, 4}));
  CHECK(w.notes("Give `weights` a pattern"));

  w.debug.activation("attn_lost", tv::view(lost.data(), {3, 4, 4}));
  CHECK(w.notes(R"(non-finite weights were not checked, first at "attn_lost")"));
  CHECK_FALSE(w.notes("a pattern"));
  CHECK_FALSE(w.notes("does not divide"));

  w.debug.activation("attn", tv::view(even.data(), {4, 4, 4}));
  CHECK(w.notes("`heads` does not divide"));

  const watched off({.config = {.enable_layer_analysis = false}});
  CHECK(off.notes("enable_layer_analysis is off"));
}

TEST_CASE("an infinity in a layer's output is no massive activation") {
  const float output[] = {1, std::numeric_limits<float>::infinity(), 1, 1};
  const watched w;
  w.debug.activation("l_out-0", tv::view(output, {1, 4}));
  CHECK(w.result().residuals.empty());
  CHECK(w.notes(R"(non-finite values were left out, first at "l_out-0")"));
}
