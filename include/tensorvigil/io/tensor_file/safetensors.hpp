#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include <tensorvigil/core/text.hpp>
#include <tensorvigil/io/failure.hpp>
#include <tensorvigil/io/tensor_file/byte_source.hpp>
#include <tensorvigil/io/tensor_file/input_file.hpp>
#include <tensorvigil/io/tensor_file/json_header.hpp>
#include <tensorvigil/io/tensor_file/natural_order.hpp>
#include <tensorvigil/io/tensor_file/stored_tensor.hpp>

// A .safetensors file is the length of a JSON header in 8 bytes, that header, and then the tensors'
// values, little-endian and with no byte between or after them.
namespace tensorvigil::detail {

inline std::optional<dtype> safetensors_dtype(std::string_view code) noexcept {
  using enum dtype;
  constexpr std::pair<std::string_view, dtype> codes[] = {
      {"F64", f64},         {"F32", f32}, {"F16", f16}, {"BF16", bf16}, {"F8_E4M3", f8_e4m3fn},
      {"F8_E5M2", f8_e5m2}, {"I8", i8},   {"I16", i16}, {"I32", i32},   {"I64", i64},
      {"U8", u8},           {"U16", u16}, {"U32", u32}, {"U64", u64},   {"BOOL", boolean}};
  for (const auto& [spelling, type] : codes) {
    if (code == spelling) {
      return type;
    }
  }
  return std::nullopt;
}

/// Empty unless `object[key]` is a list of whole numbers from 0.
inline std::optional<std::vector<std::uint64_t>> whole_numbers(const nlohmann::json& object,
                                                               const char* key) {
  const auto list = object.find(key);
  const auto whole = [](const nlohmann::json& item) { return item.is_number_unsigned(); };
  if (list == object.end() || !list->is_array() ||
      !std::all_of(list->begin(), list->end(), whole)) {
    return std::nullopt;
  }
  return list->get<std::vector<std::uint64_t>>();
}

/// The bytes that a tensor claims, counted from the end of the header.
struct claimed_bytes {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  std::string_view tensor = {};
};

/// Gives what is wrong with a tensor's entry in the header, if anything.
inline std::string read_safetensors_entry(const nlohmann::json& entry, stored_tensor& tensor,
                                          claimed_bytes& claim) {
  const auto code = entry.find("dtype");
  const auto shape = whole_numbers(entry, "shape");
  const auto offsets = whole_numbers(entry, "data_offsets");
  if (code == entry.end() || !code->is_string()) {
    return "it needs a dtype, as a string.";
  }
  if (!shape) {
    return "it needs a shape, as a list of whole numbers from 0.";
  }
  if (!offsets || offsets->size() != 2 || offsets->front() > offsets->back()) {
    return "it needs data_offsets, as a start and an end that is not before it.";
  }
  const std::optional<std::uint64_t> count = element_count(*shape);
  if (!count) {
    return oversized_shape;
  }
  tensor.shape = *shape;
  tensor.count = *count;
  claim.begin = offsets->front();
  claim.end = offsets->back();

  const auto& spelling = code->get_ref<const std::string&>();
  tensor.type = safetensors_dtype(spelling);
  if (!tensor.type) {
    tensor.foreign = {spelling.substr(0, 60), "this dtype is not measured."};
  } else if (const auto needed = *count * size_of(*tensor.type);
             needed != claim.end - claim.begin) {
    return text({name_of(*tensor.type), " ", bracketed(*shape), " needs ", needed,
                 " bytes, but data_offsets give it ", claim.end - claim.begin, "."});
  }
  return {};
}

inline std::string tensor_place(std::string_view name) {
  return text({"tensor ", quoted{name.substr(0, 200)}});
}

/// Checks that the claims divide up the bytes of `file` from `start`.
inline std::optional<failure> check_claims(std::vector<claimed_bytes> claims,
                                           const found_file& file, std::uint64_t start) {
  std::sort(claims.begin(), claims.end(), [](const claimed_bytes& a, const claimed_bytes& b) {
    return std::tie(a.begin, a.end, a.tensor) < std::tie(b.begin, b.end, b.tensor);
  });
  const std::uint64_t size = file.size - start;
  claimed_bytes last;
  for (const claimed_bytes& claim : claims) {
    std::string problem;
    if (claim.end > size) {
      problem = text({"it ends at byte ", claim.end, " of the data, but there are only ", size,
                      ": the file is truncated, or the header is wrong."});
    } else if (claim.begin < last.end) {
      problem = text({"it overlaps ", tensor_place(last.tensor), "."});
    } else if (claim.begin > last.end) {
      problem = text({"the ", claim.begin - last.end, " bytes before it belong to no tensor."});
    }
    if (!problem.empty()) {
      return failure{file.path, tensor_place(claim.tensor), problem};
    }
    last = claim;
  }
  if (last.end != size) {
    return failure{file.path, text({"byte ", start + last.end}),
                   text({"the last ", size - last.end, " bytes belong to no tensor."})};
  }
  return std::nullopt;
}

/// The file is known to have a brace after its first 8 bytes.
inline std::optional<failure> read_safetensors(input_file& input, std::vector<stored_tensor>& out) {
  const found_file& file = input.found();
  const std::uint64_t length = little_endian(input.text_at(0, 8));
  if (length > max_json_bytes) {
    return failure{file.path, "byte 0",
                   text({"a header of ", length, " bytes is past the limit of 100 MB."})};
  }
  if (length > file.size - 8) {
    return failure{file.path, "byte 0",
                   text({"the header claims ", length, " bytes, but only ", file.size - 8,
                         " follow: the file is truncated."})};
  }
  nlohmann::json header;
  if (auto error = parse_json(input.text_at(8, length), header, header_limits, 8)) {
    return input.error().value_or(failure{file.path, error->place, error->reason});
  }

  const byte_source source = bytes_of(file);
  std::vector<claimed_bytes> claims;
  for (auto entry = header.begin(); entry != header.end(); ++entry) {
    if (entry.key() == "__metadata__") {
      continue;
    }
    stored_tensor& tensor = out.emplace_back(stored_tensor{entry.key(), file.path});
    claimed_bytes& claim = claims.emplace_back(claimed_bytes{.tensor = entry.key()});
    if (const auto problem = read_safetensors_entry(*entry, tensor, claim); !problem.empty()) {
      return failure{file.path, tensor_place(tensor.name), problem};
    }
    tensor.storage = {.source = source, .offset = 8 + length + claim.begin};
  }
  std::sort(out.begin(), out.end(), [](const stored_tensor& a, const stored_tensor& b) {
    return natural_order{}(a.name, b.name);
  });
  return check_claims(std::move(claims), file, 8 + length);
}

} // namespace tensorvigil::detail
