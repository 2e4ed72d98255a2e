#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/core/text.hpp>
#include <tensorvigil/io/failure.hpp>
#include <tensorvigil/io/tensor_file/gguf_header.hpp>
#include <tensorvigil/io/tensor_file/gguf_type.hpp>
#include <tensorvigil/io/tensor_file/safetensors.hpp>
#include <tensorvigil/io/tensor_file/shape.hpp>
#include <tensorvigil/io/tensor_file/stored_tensor.hpp>

// A GGUF file has metadata, a table of tensors, and then their values, each padded to an alignment.
// ggml's own reader is not used: it tells only its log what is wrong, and on some files it aborts.
namespace tensorvigil::detail {

struct gguf_entry {
  std::string name;
  std::vector<std::uint64_t> shape = {};
  std::uint32_t type = 0;
  std::uint64_t offset = 0; ///< from the start of the values
};

struct gguf_table {
  std::vector<gguf_entry> entries = {};
  std::uint64_t alignment = 32;

  [[nodiscard]] std::uint64_t padded(std::uint64_t bytes) const noexcept {
    return (bytes + alignment - 1) / alignment * alignment;
  }
};

inline void read_gguf_version(gguf_header& header) {
  header.number(4); // the magic string
  const std::uint64_t version = header.number(4);
  if (version != 0 && version % 0x10000 == 0) {
    header.fail("it is big-endian, which is not read.");
  } else if (version != 2 && version != 3) {
    header.fail(text({"it has version ", version, " of GGUF, but only 2 and 3 are read."}));
  }
}

inline gguf_table read_gguf_table(gguf_header& header) {
  constexpr std::uint64_t max_tensors = 500'000;
  gguf_table table;
  read_gguf_version(header);
  const std::uint64_t tensors = header.count("tensors", 24);
  if (tensors > max_tensors) {
    header.fail(text({tensors, " tensors are past the limit of ", max_tensors, "."}));
  }
  for (auto left = header.count("keys", 13); left != 0 && !header.error(); --left) {
    const bool is_alignment = header.name() == "general.alignment";
    const std::uint64_t type = header.number(4);
    if (!is_alignment) {
      header.skip_value(type);
    } else if (table.alignment = header.number(4);
               type != gguf_header::u32_type || !std::has_single_bit(table.alignment)) {
      header.fail("general.alignment must be a power of two, as a 32-bit number.");
    }
  }
  while (table.entries.size() < tensors && !header.error()) {
    gguf_entry& entry = table.entries.emplace_back(gguf_entry{header.name()});
    const std::uint64_t rank = header.number(4);
    if (rank > max_stored_rank) { // ggml stops at 4, but files of video models have 5
      header.fail(text({tensor_place(entry.name), " has ", rank, " axes, past the limit of ",
                        max_stored_rank, "."}));
    }
    while (entry.shape.size() < rank && !header.error()) {
      entry.shape.insert(entry.shape.begin(), header.number(8)); // the innermost comes first
    }
    entry.type = static_cast<std::uint32_t>(header.number(4));
    entry.offset = header.number(8);
  }
  return table;
}

/// Gives what is wrong with an entry, if anything. `claim` is left empty for an unknown type.
inline std::string place_gguf_tensor(const gguf_entry& entry, const std::optional<gguf_type>& type,
                                     const found_file& file, std::uint64_t start,
                                     stored_tensor& tensor, claimed_bytes& claim) {
  const std::optional<std::uint64_t> count = element_count(entry.shape);
  if (!count) {
    return oversized_shape;
  }
  tensor.count = *count;
  const std::uint64_t row = entry.shape.empty() ? 1 : entry.shape.back();
  if (type && row % type->block_values != 0) {
    return text({"its rows of ", row, " values are not whole blocks of ", type->name,
                 ", which have ", type->block_values, "."});
  }
  const std::uint64_t bytes = type ? *count / type->block_values * type->block_bytes : 0;
  const std::uint64_t room = file.size - std::min(start, file.size);
  if (entry.offset > room || bytes > room - entry.offset) {
    return text({"it needs ", bytes, " bytes from byte ", entry.offset,
                 " of the data, but there are only ", room,
                 ": the file is truncated, or the header is wrong."});
  }
  claim = {entry.offset, entry.offset + bytes, entry.name};

  if (!type) {
    tensor.foreign = {text({"type ", entry.type}), "this build of ggml does not know it."};
  } else if (type->plain) {
    tensor.type = type->plain;
    tensor.storage = {.source = bytes_of(file), .offset = start + entry.offset};
  } else if (type->decode != nullptr) {
    tensor.type = dtype::f32;
    tensor.quantized_as = type->name;
    tensor.quantized_bytes = bytes;
    tensor.storage = {.source = decoded_bytes(file, start + entry.offset, *type),
                      .byte_order = std::endian::native};
  } else {
    tensor.foreign = {std::string(type->name), "ggml has no decoder for it."};
  }
  return {};
}

/// As ggml does, this wants the tensors in the table's order, with only padding between them.
inline std::optional<failure> read_gguf(input_file& input, gguf_types types,
                                        std::vector<stored_tensor>& out) {
  const found_file& file = input.found();
  gguf_header header(input);
  const gguf_table table = read_gguf_table(header);
  if (header.error()) {
    return header.error();
  }
  const std::uint64_t start = table.padded(header.position());
  std::set<std::string_view> names;
  std::uint64_t next = 0;
  bool exact = true; // the size of the tensor before is known
  for (const gguf_entry& entry : table.entries) {
    const std::optional<gguf_type> type = types(entry.type);
    stored_tensor& tensor = out.emplace_back(stored_tensor{entry.name, file.path, entry.shape});
    claimed_bytes claim;
    std::string problem = place_gguf_tensor(entry, type, file, start, tensor, claim);
    if (!names.insert(entry.name).second) {
      problem = "its name occurs twice.";
    } else if (problem.empty() && (claim.begin < next || (exact && claim.begin != next))) {
      problem =
          text({"it begins at byte ", claim.begin, " of the data, but should at ", next, "."});
    }
    if (!problem.empty()) {
      return failure{file.path, tensor_place(entry.name), problem};
    }
    next = table.padded(claim.end);
    exact = type.has_value();
  }
  if (exact && start + next < file.size) {
    return failure{file.path, text({"byte ", start + next}),
                   text({"the last ", file.size - start - next, " bytes belong to no tensor."})};
  }
  return std::nullopt;
}

} // namespace tensorvigil::detail
