#pragma once

#include "commands.hpp"

namespace tensorvigil::tool {

/// One document if the output's name ends in ".json", and else JSON Lines.
void export_candle_graph(const export_options& options);

} // namespace tensorvigil::tool
