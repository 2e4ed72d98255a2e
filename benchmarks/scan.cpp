// The speed of the scan, against a plain read of the same bytes and against other libraries.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <limits>
#include <random>
#include <string>
#include <vector>

#include <benchmark/benchmark.h>

#include <tensorvigil/tensorvigil.hpp>

#include "peers.hpp"
#include "ratio_reporter.hpp"

namespace tv = tensorvigil;

namespace {

constexpr std::size_t mebibyte = std::size_t{1} << 20U;
constexpr std::size_t in_cache = 4 * mebibyte;
constexpr std::size_t in_memory = 256 * mebibyte;

/// One buffer for each kind of data, so that each work and its reference read the very same bytes.
class sample {
public:
  template <class Make>
  sample(std::string name, std::size_t bytes, Make make)
      : name_(std::move(name)), type_(tv::dtype_of<decltype(make(0.0, 0U))>),
        pages_(bytes / sizeof(page)) {
    std::mt19937 random(1);
    std::normal_distribution<double> normal;
    auto* const out = reinterpret_cast<std::byte*>(pages_.data());
    for (std::size_t i = 0; i < in_cache / tv::size_of(type_); ++i) {
      const auto value = make(normal(random), i);
      std::memcpy(out + i * sizeof(value), &value, sizeof(value));
    }
    for (std::size_t offset = in_cache; offset < bytes; offset += in_cache) {
      std::memcpy(out + offset, out, in_cache);
    }
  }

  [[nodiscard]] tv::view view(std::size_t bytes) const {
    return {pages_.data(), type_, {bytes / tv::size_of(type_)}};
  }

  /// Registers `work(view)` on the first bytes, and gives the benchmark's name.
  template <class Work>
  std::string add(const std::string& label, std::size_t bytes, Work work) const {
    std::string name = label + "/" + name_ + "/" + std::to_string(bytes / mebibyte) + "MiB";
    benchmark::RegisterBenchmark(name, [=, tensor = view(bytes)](benchmark::State& state) {
      for ([[maybe_unused]] auto iteration : state) {
        auto result = work(tensor);
        benchmark::DoNotOptimize(result);
      }
      state.SetBytesProcessed(state.iterations() * static_cast<std::int64_t>(bytes));
    });
    return name;
  }

private:
  struct alignas(4096) page {
    std::byte bytes[4096];
  };

  std::string name_;
  tv::dtype type_;
  std::vector<page> pages_;
};

const float* floats(const tv::view& tensor) {
  return reinterpret_cast<const float*>(tensor.data());
}

auto read(const tv::view& tensor) {
  return peers::plain_read(tensor.data(), tensor.size() * tv::size_of(tensor.type()));
}

auto guard(const tv::view& tensor) {
  static tv::pipeline<tv::backend::raw, tv::preset::guard> debug;
  return debug.activation("x", tensor, {.expected = tv::expect::negative_infinity});
}

/// One sampled step of the training preset, with a third of the tensor in each role.
auto training(const tv::view& flat) {
  static tv::pipeline<tv::backend::raw, tv::preset::training_with<>> debug;
  const std::size_t rows = flat.size() / 1024 / 3;
  const auto third = [&](std::size_t part) {
    return tv::view(floats(flat) + part * rows * 1024, {rows, 1024});
  };
  debug.activation("fc", third(0));
  debug.gradient("fc.weight", third(1));
  debug.parameter("fc.weight", third(2));
  return debug.end_step();
}

// What the training preset asks of each role.
auto weights(const tv::view& tensor) {
  constexpr tv::need needs = tv::need::moments | tv::need::subnormals | tv::need::sketch;
  return tv::scan<needs>(tensor);
}
template <int... Inner>
auto units(const tv::view& flat) {
  constexpr tv::need needs = tv::need::extrema | tv::need::subnormals | tv::need::channel_moments;
  const tv::axes shape(flat.size() / static_cast<std::uint64_t>((Inner * ...)), Inner...);
  return tv::scan<needs>(tv::view(flat.data(), flat.type(), shape), {.axis = 1});
}

auto summarize(const tv::view& tensor) {
  return tv::summarize(tensor);
}
auto everything(const tv::view& tensor) {
  return tv::scan(tv::view(tensor.data(), tensor.type(), {tensor.size() / 1024, 1024}));
}
auto fingerprint(const tv::view& tensor) {
  return tv::fingerprint_of(tensor);
}
auto eigen(const tv::view& tensor) {
  return peers::with_eigen(floats(tensor), tensor.size());
}
auto xtensor(const tv::view& tensor) {
  return peers::with_xtensor(floats(tensor), tensor.size());
}

auto summarize_permuted(const tv::view& tensor) {
  return tv::summarize({floats(tensor), {64, tensor.size() / 4096, 64}, {1, 4096, 64}});
}

/// A comparison of speed means nothing unless the figures are the same.
bool agree(const tv::summary& ours, const peers::figures& theirs) {
  const auto near = [](double a, double b) { return std::abs(a - b) <= 1e-3 * std::max(1.0, b); };
  return ours.nan_count == theirs.nan_count && ours.inf_count == theirs.inf_count &&
         ours.zero_count == theirs.zero_count && ours.min == theirs.min && ours.max == theirs.max &&
         near(ours.mean.value_or(1), theirs.mean) && near(ours.stddev.value_or(0), theirs.stddev) &&
         near(ours.l2_norm, theirs.l2_norm);
}

void add_against_read(const sample& data, double summarize_target, std::vector<ratio>& ratios) {
  const std::string large = data.add("read", in_memory, read);
  const std::string small = data.add("read", in_cache, read);
  ratios.push_back({data.add("guard", in_memory, guard), large, 0.9});
  ratios.push_back({data.add("guard", in_cache, guard), small, 0.8});
  ratios.push_back({data.add("summarize", in_memory, summarize), large, summarize_target});
  ratios.push_back({data.add("fingerprint", in_memory, fingerprint), large, 0.25});
}

void add_roles(const sample& data, const std::string& summary, std::vector<ratio>& ratios) {
  ratios.push_back({data.add("weights", in_cache, weights), summary});
  ratios.push_back({data.add("units_Nx32x14x14", in_cache, units<32, 14, 14>), summary});
  ratios.push_back({data.add("units_Nx512", in_cache, units<512>), summary});
}

} // namespace

int main(int argc, char** argv) {
  // Short repetitions in random order, so that a busy moment falls on both sides of a ratio.
  std::string defaults[] = {"--benchmark_repetitions=21", "--benchmark_min_time=0.1s",
                            "--benchmark_enable_random_interleaving=true"};
  std::vector<char*> arguments{argv[0], defaults[0].data(), defaults[1].data(), defaults[2].data()};
  arguments.insert(arguments.end(), argv + 1, argv + argc);
  auto count = static_cast<int>(arguments.size());
  benchmark::Initialize(&count, arguments.data());
  if (benchmark::ReportUnrecognizedArguments(count, arguments.data())) {
    return 2;
  }
  benchmark::AddCustomContext("level", std::string(name_of(tv::simd::active_level())));

  const sample f32("f32", in_memory, [](double x, std::size_t) { return static_cast<float>(x); });
  const sample f16("f16", in_memory, [](double x, std::size_t) { return tv::float16::nearest(x); });
  const sample bf16("bf16", in_memory,
                    [](double x, std::size_t) { return tv::bfloat16::nearest(x); });
  const sample masked("masked_f32", in_cache, [](double x, std::size_t i) {
    return i % 1024 > i / 1024 ? -std::numeric_limits<float>::infinity() : static_cast<float>(x);
  });
  const tv::view shared = f32.view(in_cache);
  if (!agree(summarize(shared), eigen(shared)) || !agree(summarize(shared), xtensor(shared))) {
    std::fprintf(stderr, "The peers do not compute the same figures.\n");
    return 1;
  }

  std::vector<ratio> ratios;
  add_against_read(f32, 0.8, ratios);
  add_against_read(f16, 0.65, ratios);
  add_against_read(bf16, 0.65, ratios);
  const std::string ours = f32.add("summarize", in_cache, summarize);
  ratios.push_back({ours, f32.add("eigen", in_cache, eigen), 6});
  ratios.push_back({ours, f32.add("xtensor", in_cache, xtensor), 40});
  ratios.push_back({f32.add("summarize_permuted", in_cache, summarize_permuted), ours});
  ratios.push_back({f32.add("training", in_cache, training), ours});
  add_roles(f32, ours, ratios);
  add_roles(bf16, bf16.add("summarize", in_cache, summarize), ratios);
  ratios.push_back({f32.add("everything", in_cache, everything), ours});
  ratios.push_back({masked.add("summarize", in_cache, summarize), ours});
  ratios.push_back({masked.add("guard", in_cache, guard), "guard/f32/4MiB"});

  ratio_reporter reporter(ratios);
  benchmark::RunSpecifiedBenchmarks(&reporter);
}
