#pragma once

#include <string_view>

#include <tensorvigil/collect/trace.hpp>
#include <tensorvigil/tensorvigil.hpp>

namespace stress {

using recording_pipeline =
    tensorvigil::pipeline<tensorvigil::backend::raw, tensorvigil::preset::everything,
                          tensorvigil::collect::trace>;

inline tensorvigil::log_sink no_log() {
  return tensorvigil::log_sink([](tensorvigil::severity /*level*/, std::string_view /*text*/) {});
}

} // namespace stress
