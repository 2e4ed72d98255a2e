# A feature that is off leaves no symbol, and nor does what only it would have used.
cmake_minimum_required(VERSION 3.25)
include("${CMAKE_CURRENT_LIST_DIR}/compile.cmake")

# expect_absent(<source> <name>...)
function(expect_absent source)
  symbols_of(guard_only ${source} -O2 -DDEEP_DEBUG=0)
  symbols_of(deep ${source} -O0 -DDEEP_DEBUG=1)
  if(NOT guard_only MATCHES "detect::non_finite")
    message(FATAL_ERROR "The guard is on, but has no symbol:\n${guard_only}")
  endif()
  foreach(name IN LISTS ARGN)
    if(NOT deep MATCHES "${name}")
      message(FATAL_ERROR "No symbol says '${name}' even when it is on, so its absence is no proof.")
    endif()
    string(FIND "${guard_only}" "${name}" position)
    if(NOT position EQUAL -1)
      string(REGEX MATCH "[^\n]*${name}[^\n]*" symbol "${guard_only}")
      message(FATAL_ERROR "A feature that is off left a symbol:\n${symbol}")
    endif()
  endforeach()
endfunction()

expect_absent(optional_features.cpp
  exploding_gradient gradient_flow log_tensor save_tensor npy debug_info power_sums)
expect_absent(optional_profiles.cpp
  memory_profile kernel_profile gpu_profile energy_profile rank_check ranks:: library:: gauges::)
