#pragma once

#include <stdexcept>
#include <string>

#include <tensorvigil/io/failure.hpp>

namespace tensorvigil::tool {

enum class exit_status : unsigned char { clean = 0, trouble_found = 1, could_not_run = 2 };

/// Ends the command with a message and `exit_status::could_not_run`.
class refusal : public std::runtime_error {
public:
  explicit refusal(const std::string& message) : runtime_error(message) {}
  explicit refusal(const failure& cause) : runtime_error(cause.message()) {}
};

} // namespace tensorvigil::tool
