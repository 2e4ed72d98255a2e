#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/collect/dump.hpp>
#include <tensorvigil/io/execution_order.hpp>
#include <tensorvigil/io/tensor_file/npy.hpp>
#include <tensorvigil/pipeline/pipeline.hpp>

#include "support/arbitrary.hpp"
#include "support/scratch_directory.hpp"

namespace {

/// Whether two elements are the same number, or the same kind of non-finite one.
bool same_value(const oracle::element& a, const oracle::element& b) {
  return a.finite == b.finite && (a.finite ? a.value == b.value : a.kind == b.kind);
}

void check_npy(const std::string& path, const oracle::tensor& original) {
  const tv::detail::input_file file(path);
  tv::stored_tensor stored{.file = path, .storage = {tv::detail::bytes_of(file.found())}};
  const auto refused = tv::detail::read_npy_header(stored, file.found().size);
  REQUIRE((refused ? refused->message() : "") == oracle::no_error);
  REQUIRE(stored.type);
  CHECK(std::ranges::equal(stored.shape, original.shape,
                           [](auto a, auto b) { return a == static_cast<std::uint64_t>(b); }));

  std::uint64_t position = 0;
  std::uint64_t wrong = 0;
  const auto compare = [&](const tv::view& block) {
    const std::size_t size = oracle::bytes_of(*stored.type);
    for (std::uint64_t i = 0; i < block.size(); ++i) {
      std::uint64_t bits = 0;
      std::memcpy(&bits, block.data() + i * size, size);
      const std::uint64_t expected = original.get(position++);
      const bool widened = *stored.type != original.type;
      const bool same = widened ? same_value(oracle::decode(*stored.type, bits),
                                             oracle::decode(original.type, expected))
                                : bits == expected;
      wrong += same ? 0 : 1;
    }
  };
  CHECK(!tv::detail::read_as_stored(stored, 0, stored.count, compare));
  CHECK(position == original.size());
  CHECK(wrong == 0);
}

} // namespace

TEST_CASE("tensors of any dtype, layout and name come back from a dump's files", "[round trip]") {
  const fixture::scratch_directory folder;
  const tv::pipeline<tv::backend::raw, tv::collect::dump> debug{tv::collect::dump{folder / "dump"}};
  oracle::arbitrary any(1);
  std::vector<oracle::tensor> tensors;
  std::vector<std::string> probes;
  for (int trial = 0; trial < 6 * oracle::dtype_count; ++trial) {
    const auto type = static_cast<tv::dtype>(trial % oracle::dtype_count);
    const tv::view values = tensors.emplace_back(oracle::random_tensor(type, any.whole())).view();
    const std::string name = any.text();
    const std::string scope = any.text();
    const std::uint64_t step = any.whole() / 2;
    const tv::role role = any.flag() ? tv::role::activation : tv::role::gradient;
    const auto request = debug.scope(scope);
    request.set_step(step);
    role == tv::role::gradient ? request.gradient(name, values) : request.activation(name, values);
    oracle::transcript probe;
    probe.put(name, scope, step, role, type);
    probes.push_back(probe.text);
  }

  std::vector<tv::detail::dumped_tensor> index;
  std::vector<std::string> warnings;
  REQUIRE(!tv::detail::read_dump_index(folder / "dump/index.jsonl", index, warnings));
  CHECK(warnings.empty());
  REQUIRE(index.size() == tensors.size());
  for (std::size_t i = 0; i < index.size(); ++i) {
    CAPTURE(i, tensors[i].description());
    oracle::transcript line;
    line.put(index[i].name, index[i].scope, index[i].step, index[i].role, index[i].type);
    CHECK(line.text == probes[i]);
    check_npy(folder / ("dump/" + index[i].file), tensors[i]);
  }
}
