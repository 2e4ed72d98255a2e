#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string_view>

#include <tensorvigil/core/need.hpp>
#include <tensorvigil/core/run_reader.hpp>
#include <tensorvigil/core/view.hpp>

namespace tensorvigil {

struct statistics;

/// Receives the blocks of a tensor. It refers to a callable, which must outlive it.
class block_sink {
public:
  template <std::invocable<const view&> Receiver>
    requires(!std::same_as<Receiver, block_sink>)
  block_sink(const Receiver& receiver) noexcept
      : receiver_(&receiver), call_([](const void* self, const view& block) {
          (*static_cast<const Receiver*>(self))(block);
        }) {}

  void operator()(const view& block) const {
    call_(receiver_, block);
  }

private:
  const void* receiver_;
  void (*call_)(const void*, const view&);
};

/// A tensor whose values are not in memory as they stand: a lazy expression, or a quantized one.
/// Its blocks have the layout's dtype and follow each other in row-major order.
template <class Source>
concept block_source = requires(const Source& source, block_sink sink) {
  { source.layout() } -> std::convertible_to<tensor_layout>;
  source.for_each_block(sink);
};

/// A block source that is measured where it lies, as on a device. `measure` fills an empty record
/// with at least the cheap part of what is wanted, and marks what it has. Its blocks are read only
/// by actions.
template <class Source>
concept measured_source =
    block_source<Source> && requires(const Source& source, need wanted, statistics& out) {
      { source.measure(wanted, out) } -> std::same_as<view_error>;
    };

/// Stands for a tensor that cannot be read, so that it is counted as skipped.
struct unreadable {
  view_error reason = view_error::unsupported;

  [[nodiscard]] static tensor_layout layout() noexcept {
    return {};
  }
  static void for_each_block(block_sink /*sink*/) noexcept {}
  [[nodiscard]] view_error measure(need /*wanted*/, statistics& /*out*/) const noexcept {
    return reason;
  }
};

/// Refers to a view or to any block source, which must outlive it.
class tensor_data {
public:
  tensor_data(const view& tensor) noexcept
      : layout_(tensor.layout()), source_(&tensor),
        read_([](const void* self, block_sink sink) { sink(*static_cast<const view*>(self)); }) {}

  template <block_source Source>
    requires(!std::same_as<Source, tensor_data>)
  tensor_data(const Source& source)
      : layout_(source.layout()), source_(&source), read_([](const void* self, block_sink sink) {
          static_cast<const Source*>(self)->for_each_block(sink);
        }) {
    if constexpr (measured_source<Source>) {
      measure_ = [](const void* self, need wanted, statistics& out) {
        return static_cast<const Source*>(self)->measure(wanted, out);
      };
    }
    if constexpr (requires { source.device(); }) {
      device_ = source.device();
    }
    if constexpr (requires { Source::gone; }) {
      gone_ = Source::gone;
    }
  }

  /// Empty if the blocks are to be scanned.
  [[nodiscard]] std::optional<view_error> try_measure(need wanted, statistics& out) const {
    return measure_ != nullptr ? std::optional(measure_(source_, wanted, out)) : std::nullopt;
  }

  /// Empty for the host.
  [[nodiscard]] std::string_view device() const noexcept {
    return device_;
  }

  /// Whether it was measured earlier, and has no blocks left to read.
  [[nodiscard]] bool gone() const noexcept {
    return gone_;
  }

  [[nodiscard]] const tensor_layout& layout() const noexcept {
    return layout_;
  }

  void for_each_block(block_sink sink) const {
    read_(source_, sink);
  }

private:
  tensor_layout layout_;
  const void* source_;
  void (*read_)(const void*, block_sink);
  view_error (*measure_)(const void*, need, statistics&) = nullptr;
  std::string_view device_;
  bool gone_ = false;
};

namespace detail {

/// A view with the tensor's layout, to validate and count. It must not be read.
inline view outline_of(const tensor_data& tensor) noexcept {
  return {&tensor, tensor.layout().type, tensor.layout().shape};
}

/// Calls `receive(run)` for a valid tensor's elements in row-major order, until it gives false.
/// True if all were received, which they cannot be if the blocks do not make up the layout.
template <class Receiver>
bool for_each_run(const tensor_data& tensor, const Receiver& receive) {
  std::uint64_t left = outline_of(tensor).size();
  bool going = true;
  tensor.for_each_block([&](const view& block) {
    going = going && block.valid() && block.type() == tensor.layout().type && block.size() <= left;
    if (going) {
      left -= block.size();
      run_reader reader(block);
      for (run next = reader.next(); going && next.count != 0; next = reader.next()) {
        going = receive(next);
      }
    }
  });
  return going && left == 0;
}

} // namespace detail

} // namespace tensorvigil
