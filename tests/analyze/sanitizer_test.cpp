#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <numeric>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include <tensorvigil/analyze/sanitizer.hpp>
#include <tensorvigil/backend/raw.hpp>

#include "support/tensors.hpp"

namespace {

using status = tv::check_status;
using kind = tv::defect_kind;
using pattern = tv::defect_pattern;
using sanitizer = tv::sanitizer<tv::backend::raw>;

tv::mutable_view writable(oracle::tensor& tensor) {
  return {tensor.bytes.data() + tensor.origin, tensor.type, tensor.shape, tensor.strides};
}

tv::sanitizer_result check(sanitizer& tensors, bool once, const std::function<void()>& kernel) {
  if (!once) {
    return tensors.run(kernel);
  }
  tensors.poison();
  kernel();
  return tensors.inspect();
}

tv::defect only_defect(const tv::sanitizer_result& result) {
  INFO(result.to_analysis().headline);
  REQUIRE(result.status == status::failed);
  REQUIRE(result.defects.size() == 1);
  return result.defects[0];
}

bool mentions(const std::string& message, const char* words) {
  return message.find(words) != std::string::npos;
}

} // namespace

TEST_CASE("An unwritten element is found in every dtype, among values that equal the poisons") {
  const auto type = static_cast<tv::dtype>(GENERATE(range(0, oracle::dtype_count)));
  CAPTURE(name_of(type));
  oracle::tensor y = oracle::zeros(type, {257}, {-2}, 1);
  std::uint64_t written = 257;
  const auto kernel = [&] {
    for (std::uint64_t i = 0; i < written; ++i) {
      y.set(i, type == tv::dtype::boolean ? i % 2 : i % 256 * 0x0101'0101'0101'0101U);
    }
  };
  sanitizer tensors;
  tensors.output("y", writable(y));
  CHECK(tensors.run(kernel).passed());

  written = 256;
  const tv::defect found = only_defect(tensors.run(kernel));
  CHECK(found.kind == kind::unwritten);
  CHECK(found.count == 1);
  CHECK(found.first == tv::axes(256));
  CHECK(found.pattern == pattern::last_element);

  const auto once = check(tensors, true, kernel);
  if (type <= tv::dtype::bf16) {
    CHECK(only_defect(once).first == tv::axes(256));
  } else {
    CHECK(once.status == status::inconclusive);
    CHECK(mentions(once.reason, "legal value"));
  }
}

TEST_CASE("The pattern of unwritten elements is named") {
  const struct {
    bool (*skips)(int);
    pattern expected;
    const char* words;
  } cases[] = {
      {[](int) { return true; }, pattern::all, "every element, from [0, 0]"},
      {[](int i) { return i == 19; }, pattern::last_element, "its last element, at [3, 4]"},
      {[](int i) { return i >= 10; }, pattern::whole_rows, "2 whole rows, from [2, 0]"},
      {[](int i) { return i % 5 >= 3; }, pattern::row_tails,
       "the last 2 elements of each row, from [0, 3]"},
      {[](int i) { return i % 5 == 1; }, pattern::columns, "1 whole column, from [0, 1]"},
      {[](int i) { return i >= 16; }, pattern::tail, "its last 4 elements, from [3, 1]"},
      {[](int i) { return i % 7 == 2; }, pattern::scattered, "3 of 20 elements, from [0, 2]"}};
  for (const auto& each : cases) {
    float y[20] = {};
    const auto result = sanitizer().output("y", tv::mutable_view(y, {4, 5})).run([&] {
      for (int i = 0; i < 20; ++i) {
        if (!each.skips(i)) {
          y[i] = 0;
        }
      }
    });
    CHECK(only_defect(result).pattern == each.expected);
    const tv::finding found = result.to_analysis().findings.at(0);
    CHECK(found.message == std::string("was never written in ") + each.words);
    CHECK(found.severity == tv::severity::high);
  }
}

TEST_CASE("A write outside a tensor is placed, and the padding is put back") {
  const auto [slot, words] =
      GENERATE(std::pair(1U, "1 before its start"), std::pair(5U, "in a gap, at offset 3"),
               std::pair(10U, "2 past its end"));
  std::array<float, 12> buffer{};
  buffer.fill(7);
  sanitizer tensors;
  tensors.output("y", tv::mutable_view(&buffer[2], {2, 3}, {4, 1}), tv::padding::rest_of(buffer));
  const tv::defect found = only_defect(check(tensors, GENERATE(false, true), [&, stray = slot] {
    for (const unsigned i : {2U, 3U, 4U, 6U, 7U, 8U, stray}) {
      buffer[i] = 0;
    }
  }));
  CHECK(found.kind == kind::stray_write);
  CHECK(found.offset == std::int64_t{slot} - 2);
  CHECK(mentions(found.message, words));
  CHECK((buffer[0] == 7 && buffer[9] == 7 && buffer[11] == 7));
}

TEST_CASE("A sum into an output that was not cleared is no unwritten element") {
  float y[3] = {};
  volatile float beta = GENERATE(1.0F, 0.0F);
  sanitizer tensors;
  const tv::defect found = only_defect(check(tensors.output("y", y), GENERATE(false, true), [&] {
    y[0] = y[2] = 1;
    y[1] = beta * y[1] + 2;
  }));
  CHECK(found.kind == kind::uninitialised_read);
  CHECK(found.first == tv::axes(1));

  std::uint8_t counts[2] = {};
  const auto result = sanitizer().output("counts", counts).run([&] {
    counts[0] = 1;
    ++counts[1];
  });
  CHECK(only_defect(result).kind == kind::uninitialised_read);
}

TEST_CASE("A leak is traced to the input whose padding it came from") {
  float a[] = {1, -2, 0, 3, -4, 0};
  float b[] = {1, 1, 0};
  float y[2] = {};
  sanitizer tensors;
  tensors.input("b", tv::mutable_view(b, {2}), tv::padding::rest_of(b))
      .input("a", tv::mutable_view(a, {2, 2}, {3, 1}))
      .output("y", y);
  const auto leak = [&](bool once, const std::function<float()>& first_row) {
    const tv::defect found = only_defect(check(tensors, once, [&] {
      y[0] = first_row();
      y[1] = a[3] * b[0];
    }));
    CHECK(found.kind == kind::padding_leak);
    CHECK(found.first == tv::axes(0));
    return found.source;
  };
  for (const bool once : {false, true}) {
    CHECK(leak(once, [&] { return a[0] + (b[0] - 1) * a[2]; }) == "a");
    CHECK(leak(once, [&] { return b[2]; }) == "b");
  }
  CHECK(leak(false, [&] { return std::fmax(a[0], a[2]); }) == "a");
  CHECK(leak(false, [&] { return std::fmin(a[1], a[2]); }) == "a");
  CHECK(tensors.run([&] { y[0] = y[1] = a[0] + a[4] + b[1]; }).passed());
}

TEST_CASE("A kernel's own NaN is not poison") {
  volatile float zero = 0;
  float y[2] = {};
  sanitizer tensors;
  tensors.output("y", y);
  const auto kernel = [&] {
    y[0] = zero / zero;
    y[1] = std::numeric_limits<float>::quiet_NaN();
  };
  CHECK(tensors.run(kernel).passed());
  CHECK(tensors.run(kernel).other_nans == 2);
  CHECK(check(tensors, true, kernel).status == status::inconclusive);
  CHECK(check(tensors, true, [&] { y[0] = y[1] = 1; }).passed());
}

TEST_CASE("Tensors that share a buffer are not each other's padding") {
  std::array<float, 8> fused = {1, 2, 0, 0, 3, 4, 0, 0};
  const auto part = [&](std::size_t first) { return tv::mutable_view(&fused[first], {2}, {4}); };
  const auto kernel = [&] {
    fused[2] = fused[0] * fused[1];
    fused[6] = fused[4] * fused[5];
  };
  const auto all = tv::padding::rest_of(fused);
  CHECK(sanitizer()
            .input("q", part(0), all)
            .input("k", part(1), all)
            .output("y", part(2), all)
            .run(kernel)
            .passed());
  CHECK(sanitizer().output("y", part(2)).run(kernel).status == status::failed);
  CHECK(sanitizer().output("y", part(2), {.gaps = false}).run(kernel).passed());
  CHECK(fused == std::array<float, 8>{1, 2, 2, 0, 3, 4, 12, 0});
}

TEST_CASE("The memory ends as after one call, or as it began if the kernel throws") {
  std::array sums = {1, 2, 3};
  std::array terms = {10, 20, 30};
  sanitizer tensors;
  tensors.in_place("sums", tv::mutable_view(sums.data(), {2}, {2})).input("terms", terms);
  CHECK(tensors.run([&] { sums[2] += terms[2]; }).passed());
  CHECK(sums == std::array{1, 2, 33});

  CHECK_THROWS(tensors.run([&] {
    sums = terms = {};
    throw std::runtime_error("no");
  }));
  CHECK(sums == std::array{1, 2, 33});
  CHECK(terms == std::array{10, 20, 30});

  const tv::defect found = only_defect(check(tensors, GENERATE(false, true), [&] { ++terms[1]; }));
  CHECK(found.kind == kind::changed_constant);
  CHECK(found.first == tv::axes(1));
}

TEST_CASE("A kernel that does not repeat itself is not blamed for it") {
  float y[2] = {};
  int calls = 0;
  const int period = GENERATE(2, 3, 5);
  const auto wobble = [&] { return ++calls % period == 0 ? 1.0000001F : 1.0F; };
  sanitizer tensors;
  tensors.output("y", y);
  CHECK(tensors.run([&] { y[0] = y[1] = wobble(); }).status == status::inconclusive);
  CHECK(only_defect(tensors.run([&] { y[0] = wobble(); })).kind == kind::unwritten);
  const tv::defect found = only_defect(tensors.run([&] { y[1] += y[0] = wobble(); }));
  CHECK(found.kind == kind::uninitialised_read);
  CHECK(found.count == 1);
}

TEST_CASE("A correct copy passes in any layout, and leaves the bytes of a plain call") {
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    oracle::tensor x = oracle::random_tensor(static_cast<tv::dtype>(seed % 15), seed);
    if (x.bytes.size() > 4096 || x.size() > 1024) {
      continue;
    }
    INFO(x.description());
    oracle::tensor y = x;
    const auto before = x.bytes;
    sanitizer tensors;
    tensors.input("x", writable(x), tv::padding::rest_of(x.bytes)).output("y", writable(y));
    const auto result = tensors.run([&] {
      for (std::uint64_t i = 0; i < x.size(); ++i) {
        y.set(i, x.get(i));
      }
    });
    CHECK(result.passed());
    CHECK((x.bytes == before && y.bytes == before));
  }
}

TEST_CASE("A sanitizer refuses what it cannot check, and runs nothing") {
  float y[4] = {};
  float elsewhere[4] = {};
  const auto refusal = [](sanitizer tensors) {
    const auto result = tensors.run([] { FAIL("The kernel ran."); });
    CHECK(result.status == status::refused);
    return result.reason;
  };
  CHECK(refusal({}) == "No tensor was declared.");
  CHECK(mentions(refusal(sanitizer().output("y", tv::mutable_view(y, {-1}))), "negative"));
  CHECK(mentions(refusal(sanitizer().output("y", y, tv::padding::rest_of(elsewhere))), "buffer"));
  CHECK(mentions(refusal(sanitizer().input("x", y).output("y", y)), "in_place()"));
  CHECK(mentions(sanitizer().output("y", y).inspect().reason, "poison() was not called"));
}

TEST_CASE("A changed bit of a constant is placed exactly, in any dtype and layout") {
  const auto type = static_cast<tv::dtype>(GENERATE(range(0, oracle::dtype_count)));
  oracle::random_source random(5);
  for (oracle::tensor w : {oracle::zeros(type, {3, 40, 7}, {1, -30, 3}),
                           oracle::zeros(type, {3001}, {1}), oracle::zeros(type, {}, {})}) {
    oracle::fill(w, random);
    const tv::constant_tensor constant("w", w.view());
    CHECK(constant.check(w.view()).passed());
    const std::uint64_t position = random.bits() % w.size();
    w.set(position, w.get(position) ^ 1U);
    const tv::defect found = only_defect(constant.check(w.view()));
    CHECK((found.exact && found.count == 1));
    CHECK(found.first == tv::unravel(position, w.shape));
  }
}

TEST_CASE("Wider changes of a constant are bounded") {
  std::vector<float> w(600);
  std::iota(w.begin(), w.end(), 0.0F);
  const tv::view matrix(w.data(), {20, 30});
  const tv::constant_tensor constant("w", matrix);
  const auto message = [&](const tv::view& now) {
    return only_defect(constant.check(now)).message;
  };
  CHECK(mentions(message({w.data(), {30, 20}}), "f32 [20, 30], and is now f32 [30, 20]"));
  CHECK(constant.check(tv::view(w.data(), {-1})).status == status::refused);

  std::fill_n(&w[90], 30, -1.0F);
  CHECK(mentions(message(matrix), "yet 30 elements changed, between [3, 0] and [3, 29]"));
  std::iota(w.begin(), w.end(), 0.0F);
  std::swap(w[35], w[62]);
  CHECK(mentions(message(matrix), "at least 2 elements changed, between [1, 2] and [2, 5]"));
}
