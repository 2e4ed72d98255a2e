#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <tensorvigil/core/pattern.hpp>
#include <tensorvigil/core/text.hpp>
#include <tensorvigil/io/failure.hpp>
#include <tensorvigil/io/tensor_file/byte_source.hpp>
#include <tensorvigil/io/tensor_file/npy_dictionary.hpp>
#include <tensorvigil/io/tensor_file/stored_tensor.hpp>

// A .npy file is a magic string, a version, the length of a dictionary, that, and then the values.
namespace tensorvigil::detail {

inline constexpr std::string_view npy_magic = "\x93NUMPY";
inline constexpr std::uint64_t max_npy_header = std::uint64_t{1} << 20U;

/// `code` is a descr without its byte order. NumPy writes the first spelling, but reads any that
/// `numpy.dtype` takes. Those whose size depends on the platform are left out.
inline std::optional<dtype> npy_dtype(std::string_view code) noexcept {
  using enum dtype;
  constexpr std::pair<std::string_view, dtype> codes[] = {
      {"f8|d|float64", f64}, {"f4|f|float32", f32}, {"f2|e|float16", f16}, {"i1|b|int8", i8},
      {"i2|h|int16", i16},   {"i4|i|int32", i32},   {"i8|q|int64", i64},   {"u1|B|uint8", u8},
      {"u2|H|uint16", u16},  {"u4|I|uint32", u32},  {"u8|Q|uint64", u64},  {"b1|bool", boolean}};
  for (const auto& [spellings, type] : codes) {
    if (matches(spellings, code)) {
      return type;
    }
  }
  return code == "?" ? std::optional(boolean) : std::nullopt; // in a pattern, that is any letter
}

inline foreign_type npy_foreign_type(const std::string& descr, std::string_view code) {
  const std::string name = descr.substr(0, 60);
  if (descr == "structured") {
    return {name, "records are not measured. Save each field as an array."};
  }
  switch (code.empty() ? ' ' : code.front()) {
  case 'c':
    return {name, "complex numbers are not measured. Save .real and .imag."};
  case 'O':
    return {name, "Python objects are a pickle, which is never opened."};
  case 'V':
    return {name, "the file does not say what these bytes are. Save bf16 or fp8 as safetensors."};
  case 'f':
    return {name, "only floats of 2, 4 or 8 bytes are measured in a .npy file."};
  case 'S':
  case 'U':
    return {name, "text is not measured.", false};
  case 'M':
  case 'm':
    return {name, "dates and durations are not measured.", false};
  default:
    return {name, "this dtype is unknown."};
  }
}

inline void set_npy_type(const std::string& descr, stored_tensor& tensor) {
  const std::string_view code =
      std::string_view(descr).substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  tensor.type = npy_dtype(code);
  if (!tensor.type) {
    tensor.foreign = npy_foreign_type(descr, code);
  }
  tensor.storage.byte_order = descr.starts_with('<') ? std::endian::little : std::endian::native;
  if (descr.starts_with('>')) {
    tensor.storage.byte_order = std::endian::big;
  }
}

/// Fills in a tensor that has its name, its file and a source of `size` bytes. `member` is its
/// place in an archive.
inline std::optional<failure> read_npy_header(stored_tensor& tensor, std::uint64_t size,
                                              const std::string& member = {}) {
  const auto fail = [&](std::uint64_t at, std::string reason) {
    return failure{tensor.file, text({member, member.empty() ? "" : ", ", "byte ", at}),
                   std::move(reason)};
  };
  std::string start;
  if (auto error = read_start(tensor.storage.source, std::min<std::uint64_t>(size, 12), start)) {
    return error;
  }
  if (start.size() < 12) {
    return fail(size, "the data ends within the header: it is truncated.");
  }
  if (!start.starts_with(npy_magic)) {
    return fail(0, "this is not .npy data.");
  }
  const auto major = static_cast<unsigned char>(start[6]);
  const auto minor = static_cast<unsigned char>(start[7]);
  if (major < 1 || major > 3 || minor != 0) {
    return fail(6, text({"this is .npy version ", major, ".", minor, "; 1.0 to 3.0 are read."}));
  }
  const std::size_t preamble = major == 1 ? 10 : 12;
  const std::uint64_t length = little_endian(start.substr(8, preamble - 8));
  if (length > max_npy_header) {
    return fail(8, text({"a header of ", length, " bytes is past the limit of 1 MiB."}));
  }
  if (length > size - preamble) {
    return fail(8, text({"the header claims ", length, " bytes, but only ", size - preamble,
                         " follow: the data is truncated."}));
  }

  const std::uint64_t offset = preamble + length;
  if (auto error = read_start(tensor.storage.source, offset, start)) {
    return error;
  }
  const npy_dictionary header(std::string_view(start).substr(preamble));
  if (!header.problem.empty()) {
    return fail(preamble + header.position(), header.problem);
  }
  const std::optional<std::uint64_t> count = element_count(*header.shape);
  if (!count) {
    return fail(preamble, oversized_shape);
  }
  tensor.shape = *header.shape;
  tensor.count = *count;
  tensor.storage.offset = offset;
  tensor.storage.fortran_order = *header.fortran_order;
  set_npy_type(*header.descr, tensor);
  if (!tensor.type) {
    return std::nullopt;
  }

  const std::uint64_t needed = *count * size_of(*tensor.type);
  if (needed != size - offset) {
    return fail(offset,
                text({name_of(*tensor.type), " ", bracketed(tensor.shape), " needs ", needed,
                      " bytes, but ", size - offset, " follow: the header is wrong, or ",
                      needed > size - offset ? "the data is truncated."
                                             : "more than one array was saved here."}));
  }
  return std::nullopt;
}

} // namespace tensorvigil::detail
