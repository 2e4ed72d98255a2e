#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include <tensorvigil/core/text.hpp>

namespace tensorvigil::detail {

/// The Python literal in a .npy header:
/// `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`.
class npy_dictionary {
public:
  explicit npy_dictionary(std::string_view source) : source_(source) {
    bool going = expect("{");
    while (going && !accept("}")) {
      going = entry() && (accept(",") || next_is("}") || fail("expected , or }."));
    }
    if (going && !(descr && fortran_order && shape)) {
      fail("the header needs all of descr, fortran_order and shape.");
    } else if (going && !rest().empty()) {
      fail("the header goes on after its closing brace.");
    }
  }

  std::optional<std::string> descr; ///< "structured" for a list of fields
  std::optional<bool> fortran_order;
  std::optional<std::vector<std::uint64_t>> shape;
  std::string problem; ///< empty if the others are all set

  /// Where the problem is.
  [[nodiscard]] std::size_t position() const noexcept {
    return at_;
  }

private:
  static constexpr int max_depth = 32;

  bool entry() {
    std::string key;
    if (!string(key) || !expect(":")) {
      return false;
    }
    if (key == "descr" && !descr) {
      return next_is("[") ? skip_fields() : string(descr.emplace());
    }
    if (key == "fortran_order" && !fortran_order) {
      fortran_order = accept("True");
      return *fortran_order || accept("False") || fail("fortran_order must be True or False.");
    }
    if (key == "shape" && !shape) {
      return extents(shape.emplace());
    }
    return fail(text({"the key ", quoted{key.substr(0, 60)}, " is unknown or given twice."}));
  }

  bool extents(std::vector<std::uint64_t>& out) {
    bool going = expect("(");
    while (going && !accept(")")) {
      const std::string_view digits = rest();
      const auto [end, error] =
          std::from_chars(digits.data(), digits.data() + digits.size(), out.emplace_back());
      if (error != std::errc{}) {
        return fail("an extent of the shape must be a whole number from 0 to 2^60.");
      }
      at_ += static_cast<std::size_t>(end - digits.data());
      accept("L"); // Python 2
      going = accept(",") || next_is(")") || fail("expected , or ).");
    }
    return going;
  }

  bool skip_fields() {
    descr = "structured";
    int depth = 0;
    do {
      std::string ignored;
      if (rest().empty()) {
        return fail("the list of fields never ends.");
      }
      if (accept("[") || accept("(")) {
        ++depth;
      } else if (accept("]") || accept(")")) {
        --depth;
      } else if (!next_is("'") && !next_is("\"")) {
        ++at_;
      } else if (!string(ignored)) {
        return false;
      }
    } while (depth != 0 && depth <= max_depth);
    return depth == 0 || fail(text({"the fields are nested deeper than ", max_depth, " levels."}));
  }

  /// Escapes are passed over, not decoded: no key or simple dtype has any.
  bool string(std::string& out) {
    if (!next_is("'") && !next_is("\"")) {
      return fail("expected a string.");
    }
    std::size_t end = at_ + 1;
    while (end < source_.size() && source_[end] != source_[at_]) {
      end += source_[end] == '\\' ? 2U : 1U;
    }
    if (end >= source_.size()) {
      return fail("a string never ends.");
    }
    out = source_.substr(at_ + 1, end - at_ - 1);
    at_ = end + 1;
    return true;
  }

  /// Skips spaces first.
  std::string_view rest() noexcept {
    at_ = std::min(source_.find_first_not_of(" \t\r\n", at_), source_.size());
    return source_.substr(at_);
  }
  bool next_is(std::string_view token) noexcept {
    return rest().starts_with(token);
  }
  bool accept(std::string_view token) noexcept {
    const bool found = next_is(token);
    at_ += found ? token.size() : 0;
    return found;
  }
  bool expect(std::string_view token) {
    return accept(token) || fail(text({"expected ", token, " in the header."}));
  }
  bool fail(std::string reason) {
    problem = std::move(reason);
    return false;
  }

  std::string_view source_;
  std::size_t at_ = 0;
};

} // namespace tensorvigil::detail
