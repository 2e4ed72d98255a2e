#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/mutable_view.hpp>
#include <tensorvigil/analyze/sanitizer/pattern.hpp>
#include <tensorvigil/core/tensor_data.hpp>

namespace tensorvigil {

namespace detail::sanitizing {

/// A tensor's elements laid out as a grid, with a hash of each line and each column. That takes
/// memory like the root of their number, and a changed element is where two changed hashes cross.
class hash_grid {
public:
  explicit hash_grid(const tensor_data& tensor) : layout_(tensor.layout()) {
    const view outline = outline_of(tensor);
    size_ = outline.size();
    error_ = outline.error();
    // The tensor's own rows make the better lines, unless they are very short or very long.
    const auto root = static_cast<std::size_t>(std::sqrt(static_cast<double>(size_))) + 1;
    const std::size_t row = row_length(layout_.shape);
    columns_.resize(row <= 16 * root && root <= 16 * row ? row : root);
    lines_.resize(size_ / columns_.size() + 1);

    std::uint64_t position = 0;
    const bool whole = outline.valid() && for_each_run(tensor, [&](const run& next) {
                         add(next, position);
                         position += next.count;
                         return true;
                       });
    if (outline.valid() && !whole) {
      error_ = view_error::unsupported;
    }
  }

  [[nodiscard]] sanitizer_result compare(const hash_grid& now, const std::string& name) const {
    if (error_ != view_error::none || now.error_ != view_error::none) {
      return refusal(name, describe(std::max(error_, now.error_)));
    }
    defect found{.kind = defect_kind::changed_constant, .tensor = name, .count = size_};
    if (now.layout_ != layout_) {
      found.message = text({"was declared constant as ", name_of(layout_.type), " ", layout_.shape,
                            ", and is now ", name_of(now.layout_.type), " ", now.layout_.shape});
      return {.status = check_status::failed, .defects = {found}};
    }
    const changes down(lines_, now.lines_);
    const changes across(columns_, now.columns_);
    if (down.count == 0 && across.count == 0) {
      return {};
    }
    const std::uint64_t last = std::min(down.last * columns_.size() + across.last, size_ - 1);
    found.count = std::max(down.count, across.count);
    found.exact = std::min(down.count, across.count) == 1;
    found.first =
        unravel(std::min(down.first * columns_.size() + across.first, last), layout_.shape);
    found.last = unravel(last, layout_.shape);
    found.message =
        text({"was declared constant, yet ", found.exact ? "" : "at least ",
              counted(found.count, "element"), " changed, ",
              found.count == 1 ? text({"at ", *found.first})
                               : text({"between ", *found.first, " and ", *found.last})});
    return {.status = check_status::failed, .defects = {found}};
  }

private:
  using hashes = std::vector<std::uint64_t>;

  struct changes {
    changes(const hashes& before, const hashes& now) noexcept {
      for (std::size_t i = 0; i < before.size(); ++i) {
        if (before[i] != now[i]) {
          first = count++ == 0 ? i : first;
          last = i;
        }
      }
    }

    std::uint64_t count = 0;
    std::uint64_t first = 0;
    std::uint64_t last = 0;
  };

  void add(const run& next, std::uint64_t position) noexcept {
    switch (size_of(layout_.type)) {
    case 1:
      add_as<std::uint8_t>(next, position);
      break;
    case 2:
      add_as<std::uint16_t>(next, position);
      break;
    case 4:
      add_as<std::uint32_t>(next, position);
      break;
    default:
      add_as<std::uint64_t>(next, position);
      break;
    }
  }

  // Each step of the hash can be undone, so a change to one element always shows.
  template <class Bits>
  void add_as(const run& next, std::uint64_t position) noexcept {
    for (std::size_t done = 0; done < next.count;) {
      const std::size_t column = (position + done) % columns_.size();
      const std::size_t count = std::min(next.count - done, columns_.size() - column);
      const std::byte* const data = next.data + done * sizeof(Bits);
      std::uint64_t* const sums = &columns_[column];
      std::uint64_t line = 0;
      for (std::size_t i = 0; i < count; ++i) {
        std::uint64_t hash = element_at<Bits>(data, i) + (position + done + i) * golden;
        hash = (hash ^ hash >> 32U) * golden;
        hash = (hash ^ hash >> 29U) * golden;
        hash ^= hash >> 32U;
        sums[i] += hash;
        line += hash;
      }
      lines_[(position + done) / columns_.size()] += line;
      done += count;
    }
  }

  static constexpr std::uint64_t golden = 0x9e37'79b9'7f4a'7c15U;

  tensor_layout layout_;
  std::uint64_t size_ = 0;
  view_error error_ = view_error::none;
  hashes lines_;
  hashes columns_;
};

} // namespace detail::sanitizing

/// Remembers a tensor's bits without a copy or a pointer, to say later whether and where they
/// changed. It takes views and all that the backend reads, quantized or on a device.
template <class Backend = void>
class constant_tensor {
public:
  template <class Tensor>
  constant_tensor(std::string name, const Tensor& tensor)
      : name_(std::move(name)), declared_(hash(tensor)) {}

  template <class Tensor>
  [[nodiscard]] sanitizer_result check(const Tensor& tensor) const {
    return declared_.compare(hash(tensor), name_);
  }

private:
  template <class Tensor>
  static detail::sanitizing::hash_grid hash(const Tensor& tensor) {
    return detail::with_data<Backend>(
        tensor, [](const tensor_data& data) { return detail::sanitizing::hash_grid(data); });
  }

  std::string name_;
  detail::sanitizing::hash_grid declared_;
};

} // namespace tensorvigil
