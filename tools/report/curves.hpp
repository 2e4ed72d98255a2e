#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <tuple>

#include "report/track.hpp"
#include "run/rows.hpp"

namespace tensorvigil::tool::page {

/// Named figures over a run, with a line for each phase and each start of the program.
class curves {
public:
  static constexpr std::size_t max_lines = 4096;
  /// Later starts share the last line.
  static constexpr std::uint32_t max_starts = 16;

  /// `when` has a step. False if there is no room for a new line.
  bool add(const moment& when, const scalar_row& row, bool expected = false);
  void write(json_stream& out);

private:
  static constexpr budget points = {.total = 32768, .least = 16, .most = 4096};

  template <class Name>
  using line_key = std::tuple<scalar_kind, Name, phase, std::uint32_t>;

  std::map<line_key<std::string>, track, std::less<>> lines_;
};

} // namespace tensorvigil::tool::page
