#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <random>
#include <utility>
#include <vector>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <tensorvigil/analyze/sanitizer.hpp>
#include <tensorvigil/backend/ggml.hpp>

#include "backend/laws.hpp"
#include "backend/llama/engine.hpp"

namespace {

using backend = tv::backend::ggml;

/// Tensors in buffers of one type.
class arena {
public:
  explicit arena(ggml_backend_buffer_type_t type) : type_(type) {}

  [[nodiscard]] ggml_context* context() const noexcept {
    return context_.get();
  }

  ggml_tensor* make(ggml_type type, const tv::axes& shape, const void* bytes) {
    std::int64_t extents[] = {1, 1, 1, 1};
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      extents[axis] = shape[shape.size() - 1 - axis];
    }
    ggml_tensor* tensor = ggml_new_tensor(context(), type, 4, extents);
    allocate();
    if (!ggml_is_empty(tensor)) {
      ggml_backend_tensor_set(tensor, bytes, 0, ggml_nbytes(tensor));
    }
    return tensor;
  }

  static ggml_tensor* placed(ggml_tensor* view) {
    REQUIRE(ggml_backend_view_init(view) == GGML_STATUS_SUCCESS);
    return view;
  }

private:
  void allocate() {
    buffers_.emplace_back(ggml_backend_alloc_ctx_tensors_from_buft(context(), type_));
  }

  ggml_backend_buffer_type_t type_;
  ggml_context_ptr context_{ggml_init({256 * ggml_tensor_overhead(), nullptr, true})};
  std::vector<ggml_backend_buffer_ptr> buffers_;
};

ggml_backend_buffer_type_t memory(bool host) {
  ggml_backend_buffer_type_t type =
      ggml_backend_dev_buffer_type(host ? fixture::cpu_device() : fixture::vulkan_device());
  REQUIRE(ggml_backend_buft_is_host(type) == host);
  return type;
}

tv::view with_four_axes(const tv::view& tensor) {
  tv::axes shape;
  tv::axes strides;
  for (std::size_t axis = 0; axis < 4; ++axis) {
    const bool added = axis + tensor.rank() < 4;
    shape.push_back(added ? 1 : tensor.shape()[axis + tensor.rank() - 4]);
    strides.push_back(added ? 0 : tensor.strides()[axis + tensor.rank() - 4]);
  }
  return {tensor.data(), tensor.type(), shape, strides};
}

std::vector<std::byte> quantize(ggml_type type, std::int64_t rows, std::int64_t columns) {
  std::mt19937 random(1);
  std::normal_distribution<float> bell(0.5F, 2);
  std::vector<float> values(static_cast<std::size_t>(rows * columns));
  for (float& value : values) {
    value = bell(random);
  }
  std::vector<std::byte> blocks(static_cast<std::size_t>(rows) * ggml_row_size(type, columns));
  ggml_quantize_chunk(type, values.data(), blocks.data(), 0, rows, columns, nullptr);
  return blocks;
}

/// By ggml's own op, on the whole tensor.
std::vector<float> dequantize(ggml_type type, std::int64_t rows, std::int64_t columns,
                              const std::vector<std::byte>& blocks) {
  const ggml_context_ptr context(ggml_init({std::size_t{1} << 20U, nullptr, true}));
  ggml_tensor* stored = ggml_new_tensor_2d(context.get(), type, columns, rows);
  ggml_tensor* wide = ggml_cast(context.get(), stored, GGML_TYPE_F32);
  ggml_cgraph* graph = ggml_new_graph(context.get());
  ggml_build_forward_expand(graph, wide);
  const ggml_backend_ptr cpu(ggml_backend_dev_init(fixture::cpu_device(), nullptr));
  const ggml_backend_buffer_ptr buffer(ggml_backend_alloc_ctx_tensors(context.get(), cpu.get()));
  ggml_backend_tensor_set(stored, blocks.data(), 0, blocks.size());
  REQUIRE(ggml_backend_graph_compute(cpu.get(), graph) == GGML_STATUS_SUCCESS);
  const auto* values = static_cast<const float*>(wide->data);
  return {values, values + rows * columns};
}

} // namespace

TEST_CASE("plain tensors and their views obey the laws, on the host and on a device") {
  const bool host = GENERATE(true, false);
  using enum tv::dtype;
  for (const auto& types : {std::pair{f32, GGML_TYPE_F32}, std::pair{f16, GGML_TYPE_F16},
                            std::pair{bf16, GGML_TYPE_BF16}, std::pair{f64, GGML_TYPE_F64},
                            std::pair{i8, GGML_TYPE_I8}, std::pair{i16, GGML_TYPE_I16},
                            std::pair{i32, GGML_TYPE_I32}, std::pair{i64, GGML_TYPE_I64}}) {
    const tv::dtype type = types.first;
    const ggml_type stored = types.second;
    arena tensors(memory(host));
    const auto check = [&](const tv::axes& shape, const auto& derive,
                           tv::view (*meaning)(const tv::view&)) {
      laws::cases::for_each_sample(type, shape, [&](const tv::view& values) {
        ggml_tensor* tensor = derive(tensors.make(stored, shape, values.data()));
        const void* read_at = laws::check<backend>(tensor, with_four_axes(meaning(values)));
        CHECK((values.size() == 0 || (read_at == tensor->data) == host));
      });
    };
    for (const tv::axes& shape : laws::cases::shapes(type == f32 ? 4 : 2)) {
      check(shape, std::identity{}, laws::cases::same);
    }
    const auto transpose = [&](ggml_tensor* matrix) {
      return arena::placed(ggml_transpose(tensors.context(), matrix));
    };
    const auto slice = [&](ggml_tensor* matrix) {
      ggml_tensor* part =
          ggml_view_2d(tensors.context(), matrix, 3, 4, matrix->nb[1], 8 * matrix->nb[0]);
      part->nb[0] *= 2;
      return arena::placed(part);
    };
    check({6, 7}, transpose, laws::cases::transposed);
    check({6, 7}, slice, laws::cases::sliced);
  }
}

TEST_CASE("quantized tensors and their views decode as ggml's own op decodes them") {
  const bool host = GENERATE(true, false);
  for (const ggml_type type :
       {GGML_TYPE_Q4_0, GGML_TYPE_Q5_1, GGML_TYPE_Q8_0, GGML_TYPE_Q2_K, GGML_TYPE_Q4_K,
        GGML_TYPE_Q6_K, GGML_TYPE_IQ4_NL, GGML_TYPE_TQ2_0, GGML_TYPE_MXFP4}) {
    INFO(ggml_type_name(type));
    const std::vector<std::byte> blocks = quantize(type, 6, 512);
    const std::vector<float> truth = dequantize(type, 6, 512, blocks);
    arena tensors(memory(host));
    ggml_tensor* tensor = tensors.make(type, {6, 512}, blocks.data());
    laws::check<backend>(tensor, tv::view(truth.data(), {1, 1, 6, 512}));

    // The second halves of the rows, regrouped as a cache's heads are.
    ggml_tensor* halves = ggml_view_3d(tensors.context(), tensor, 256, 3, 2, 2 * tensor->nb[1],
                                       tensor->nb[1], tensor->nb[1] / 2);
    halves->buffer = tensor->buffer;
    laws::check<backend>(halves, tv::view(&truth[256], {1, 2, 3, 256}, {0, 512, 1024, 1}));
  }
}

TEST_CASE("a large tensor comes in pieces of a bounded size, and in order") {
  const bool host = GENERATE(true, false);
  constexpr std::int64_t rows = 1100;
  const std::vector<std::byte> blocks = quantize(GGML_TYPE_Q8_0, rows, 512);
  const std::vector<float> truth = dequantize(GGML_TYPE_Q8_0, rows, 512, blocks);
  arena tensors(memory(host));
  std::vector<float> found;
  const auto keep = [&](const tv::view& block) {
    CHECK(block.size() <= 1U << 18U);
    const auto* values = laws::elements_of<float>(block);
    found.insert(found.end(), values, values + block.size());
  };
  backend::read(tensors.make(GGML_TYPE_Q8_0, {rows, 512}, blocks.data())).for_each_block(keep);
  CHECK((found == truth));
}

TEST_CASE("a tensor without memory is skipped") {
  const arena tensors(memory(true));
  const ggml_tensor* const none = nullptr;
  laws::check_skipped<backend>(none, tv::view_error::null_data);
  laws::check_skipped<backend>(ggml_new_tensor_1d(tensors.context(), GGML_TYPE_Q8_0, 32),
                               tv::view_error::null_data);
}

TEST_CASE("what ggml cannot decode is refused") {
  arena tensors(memory(true));
  const std::vector<std::byte> zeros(4096);
  ggml_tensor* undecodable = tensors.make(GGML_TYPE_Q8_K, {256}, zeros.data());
  ggml_tensor* across_blocks = arena::placed(
      ggml_transpose(tensors.context(), tensors.make(GGML_TYPE_Q8_0, {32, 64}, zeros.data())));
  for (const ggml_tensor* tensor : {undecodable, across_blocks}) {
    laws::check_skipped<backend>(tensor, tv::view_error::unsupported);
  }
}

TEST_CASE("quantized blocks are not fetched from the backends that rearrange them") {
  for (const char* name : {"CANN0", "HTP0-REPACK", "SYCL1", "OPENVINO0"}) {
    CHECK(tv::detail::ggml::rearranges_blocks(name));
  }
  for (const char* name : {"CUDA0", "OpenCL", ggml_backend_buft_name(memory(false))}) {
    CHECK_FALSE(tv::detail::ggml::rearranges_blocks(name));
  }
}

TEST_CASE("I6: a custom op that splits its work between threads and drops the remainder") {
  const auto twice = [](ggml_tensor* out, const ggml_tensor* in, int thread, int threads,
                        void* rounds_up) {
    const std::int64_t count = ggml_nelements(out);
    const std::int64_t share =
        (count + (*static_cast<bool*>(rounds_up) ? threads - 1 : 0)) / threads;
    for (std::int64_t i = thread * share; i < std::min(count, (thread + 1) * share); ++i) {
      static_cast<float*>(out->data)[i] = 2 * static_cast<const float*>(in->data)[i];
    }
  };
  bool correct = GENERATE(false, true);
  const ggml_context_ptr context(ggml_init({std::size_t{1} << 20U, nullptr, true}));
  ggml_tensor* x = ggml_new_tensor_2d(context.get(), GGML_TYPE_F32, 7, 3);
  ggml_tensor* y = ggml_map_custom1(context.get(), x, twice, 2, &correct);
  ggml_cgraph* graph = ggml_new_graph(context.get());
  ggml_build_forward_expand(graph, y);
  const ggml_backend_ptr cpu(ggml_backend_dev_init(fixture::cpu_device(), nullptr));
  const ggml_backend_buffer_ptr buffer(ggml_backend_alloc_ctx_tensors(context.get(), cpu.get()));
  ggml_backend_buffer_clear(buffer.get(), 0);

  const auto result = tv::sanitizer<backend>().input("x", x).output("y", y).run(
      [&] { REQUIRE(ggml_backend_graph_compute(cpu.get(), graph) == GGML_STATUS_SUCCESS); });
  CHECK(result.to_analysis().headline ==
        (correct ? "The sanitizer found no defect."
                 : R"("y" was never written in its last element, at [0, 0, 2, 6].)"));
}

TEST_CASE("a quantized constant is guarded on the host and on a device, but not poisoned") {
  arena tensors(memory(GENERATE(true, false)));
  const std::vector<std::byte> blocks = quantize(GGML_TYPE_Q8_0, 6, 64);
  ggml_tensor* weight = tensors.make(GGML_TYPE_Q8_0, {6, 64}, blocks.data());
  const tv::constant_tensor<backend> constant("weight", weight);
  CHECK(constant.check(weight).passed());

  const std::size_t last_of_row_2 = 3 * weight->nb[1] - 1;
  const std::byte flipped = ~blocks[last_of_row_2];
  ggml_backend_tensor_set(weight, &flipped, last_of_row_2, 1);
  CHECK(constant.check(weight).defects.at(0).first == tv::axes(0, 0, 2, 63));
  CHECK(tv::sanitizer<backend>().input("weight", weight).run([] {}).status ==
        tv::check_status::refused);
}
