#pragma once

#include <string_view>

// The page on either side of a run's JSON. embed.cmake makes these from the files in page/.
namespace tensorvigil::tool::page {

extern const std::string_view before_data;
extern const std::string_view after_data;

} // namespace tensorvigil::tool::page
