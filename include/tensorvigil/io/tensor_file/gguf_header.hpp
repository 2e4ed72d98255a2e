#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <tensorvigil/core/text.hpp>
#include <tensorvigil/io/failure.hpp>
#include <tensorvigil/io/tensor_file/byte_source.hpp>
#include <tensorvigil/io/tensor_file/input_file.hpp>

namespace tensorvigil::detail {

/// Reads the fields of a GGUF header in turn. After an error, every field is zero or empty.
class gguf_header {
public:
  static constexpr std::uint64_t u32_type = 4;

  explicit gguf_header(input_file& input) noexcept : input_(input) {}

  [[nodiscard]] std::uint64_t position() const noexcept {
    return at_;
  }

  [[nodiscard]] const std::optional<failure>& error() const noexcept {
    return input_.error() ? input_.error() : error_;
  }

  /// Blames the latest field, unless there has been an error already.
  void fail(std::string reason) {
    if (!error_) {
      error_ = failure{input_.found().path, text({"byte ", field_}), std::move(reason)};
    }
  }

  std::uint64_t number(std::uint64_t bytes) {
    return little_endian(take(bytes));
  }

  /// The number of things that follow, each of which has at least `bytes_each`.
  std::uint64_t count(std::string_view things, std::uint64_t bytes_each) {
    const std::uint64_t claimed = number(8);
    if (claimed > left() / bytes_each) {
      fail(text({"it claims ", claimed, " ", things, ", but only ", left(),
                 " bytes follow: the file is truncated, or the header is wrong."}));
      return 0;
    }
    return claimed;
  }

  std::string name() {
    const std::uint64_t length = count("bytes of name", 1);
    if (length > max_name_bytes) {
      fail(text({"a name of ", length, " bytes is past the limit of ", max_name_bytes, "."}));
    }
    return std::string(take(length));
  }

  /// Passes over a value of the metadata.
  void skip_value(std::uint64_t type, int depth = 0) {
    if (type == string_type) {
      at_ += count("bytes of text", 1);
    } else if (type != array_type) {
      take(size_of_value(type));
    } else if (depth == max_depth) {
      fail(text({"arrays are nested more than ", max_depth, " deep."}));
    } else {
      const std::uint64_t item_type = number(4);
      const std::uint64_t size = size_of_value(item_type);
      const std::uint64_t items = count("items", size);
      const bool flat = item_type != string_type && item_type != array_type;
      at_ += flat ? items * size : 0;
      for (std::uint64_t item = 0; !flat && item < items && !error(); ++item) {
        skip_value(item_type, depth + 1);
      }
    }
  }

private:
  static constexpr std::uint64_t string_type = 8;
  static constexpr std::uint64_t array_type = 9;
  static constexpr std::uint64_t max_name_bytes = 65535;
  static constexpr std::uint64_t max_header_bytes = 1'000'000'000;
  static constexpr int max_depth = 32;

  [[nodiscard]] std::uint64_t left() const noexcept {
    return input_.found().size - at_;
  }

  /// The least, for a string or an array.
  std::uint64_t size_of_value(std::uint64_t type) {
    constexpr std::uint64_t sizes[] = {1, 1, 2, 2, 4, 4, 4, 1, 8, 12, 8, 8, 8};
    if (type >= std::size(sizes)) {
      fail(text({"the metadata has a value of the unknown type ", type, "."}));
      return 1;
    }
    return sizes[type];
  }

  /// The result lasts until the next field is read.
  std::string_view take(std::uint64_t bytes) {
    field_ = at_;
    if (bytes > left()) {
      fail("the header ends in the middle: the file is truncated.");
    } else if (at_ > max_header_bytes) {
      fail("the header is past the limit of 1 GB.");
    } else if (!error() && at_ + bytes > window_start_ + window_.size()) {
      window_start_ = at_;
      window_ = input_.text_at(at_, std::max(bytes, chunk_bytes));
    }
    if (error()) {
      return {};
    }
    at_ += bytes;
    return std::string_view(window_).substr(field_ - window_start_, bytes);
  }

  input_file& input_;
  std::string window_;
  std::uint64_t window_start_ = 0;
  std::uint64_t at_ = 0;
  std::uint64_t field_ = 0;
  std::optional<failure> error_;
};

} // namespace tensorvigil::detail
