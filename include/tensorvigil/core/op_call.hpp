#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <tensorvigil/core/tensor_data.hpp>

namespace tensorvigil {

enum class input_kind : std::uint8_t {
  value,   ///< made by another op, or handed to the engine
  weight,  ///< a parameter, in which no non-finite value is meant
  cache,   ///< state that lasts from one step to the next
  constant ///< a number in the program, such as what a mask is filled with
};

constexpr std::string_view name_of(input_kind which) noexcept {
  constexpr const char* names[] = {"value", "weight", "cache", "constant"};
  return names[static_cast<int>(which)];
}

struct op_input {
  std::string_view name = {};
  std::optional<tensor_data> values = {}; ///< empty if they are overwritten or out of reach
  input_kind kind = input_kind::value;
  bool overwritten = false; ///< the op worked in place, and destroyed them
};

/// An argument that is no tensor, such as an axis.
struct op_attribute {
  std::string name;
  std::string value;
};

/// An op that has just run, with its inputs in the order of its arguments. It owns nothing.
struct op_call {
  std::string_view type = {};
  std::span<const op_input> inputs = {};
  std::span<const op_attribute> attributes = {};
};

/// Receives an op call. It refers to a callable, which must outlive it.
class op_sink {
public:
  template <std::invocable<const op_call&> Receiver>
    requires(!std::same_as<Receiver, op_sink>)
  op_sink(const Receiver& receiver) noexcept
      : receiver_(&receiver), call_([](const void* self, const op_call& call) {
          (*static_cast<const Receiver*>(self))(call);
        }) {}

  void operator()(const op_call& call) const {
    call_(receiver_, call);
  }

private:
  const void* receiver_;
  void (*call_)(const void*, const op_call&);
};

} // namespace tensorvigil
