#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <queue>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include <tensorvigil/core/dtype.hpp>

// What is read of an ONNX model. All of it refers to the model's bytes.
namespace tensorvigil::detail::onnx {

/// Of a `TensorProto.DataType`, whose numbers ONNX Runtime uses too.
inline std::optional<dtype> dtype_of_code(std::uint64_t code) noexcept {
  using enum dtype;
  constexpr std::pair<std::uint64_t, dtype> codes[] = {
      {1, f32},  {2, u8},   {3, i8},      {4, u16},        {5, i16},
      {6, i32},  {7, i64},  {9, boolean}, {10, f16},       {11, f64},
      {12, u32}, {13, u64}, {16, bf16},   {17, f8_e4m3fn}, {19, f8_e5m2}};
  for (const auto& [number, type] : codes) {
    if (number == code) {
      return type;
    }
  }
  return std::nullopt;
}

/// A tensor that the model holds: an initializer, or the value of an attribute.
struct tensor {
  std::string_view name = {};
  std::optional<dtype> type = {};
  std::vector<std::uint64_t> shape = {};
  std::vector<std::string_view> raw = {};     ///< little-endian values
  std::vector<std::string_view> varints = {}; ///< or the bits of one value in each
  std::string_view location = {};             ///< or the file that has them
  std::uint64_t offset = 0;
};

struct node {
  std::string_view name = {};
  std::string_view type = {};
  std::vector<std::string_view> inputs = {};  ///< with those that its subgraphs read; none is empty
  std::vector<std::string_view> outputs = {}; ///< an omitted one is empty
  std::vector<std::string_view> subgraphs = {}; ///< the names of the attributes that are graphs
  std::vector<tensor> held = {};                ///< in its attributes and its subgraphs
};

struct graph {
  std::vector<node> nodes = {};
  std::vector<tensor> initializers = {};
  std::vector<std::string_view> inputs = {};
  std::vector<std::string_view> outputs = {};
};

/// Puts each node after those that it reads, and otherwise keeps the order. The standard asks that
/// of a file, but ONNX Runtime does not. False if there is a cycle.
inline bool sort_topologically(std::vector<node>& nodes) {
  std::unordered_map<std::string_view, std::size_t> makers;
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    for (const std::string_view output : nodes[index].outputs) {
      makers.emplace(output, index);
    }
  }
  std::vector<std::vector<std::size_t>> readers(nodes.size());
  std::vector<std::size_t> awaited(nodes.size());
  std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> ready;
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    for (const std::string_view input : nodes[index].inputs) {
      if (const auto maker = makers.find(input); maker != makers.end()) {
        readers[maker->second].push_back(index);
        ++awaited[index];
      }
    }
    if (awaited[index] == 0) {
      ready.push(index);
    }
  }
  std::vector<node> sorted;
  while (!ready.empty()) {
    const std::size_t index = ready.top();
    ready.pop();
    sorted.push_back(std::move(nodes[index]));
    for (const std::size_t reader : readers[index]) {
      if (--awaited[reader] == 0) {
        ready.push(reader);
      }
    }
  }
  nodes.swap(sorted);
  return nodes.size() == sorted.size();
}

} // namespace tensorvigil::detail::onnx
