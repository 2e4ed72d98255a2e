# The warnings for tensorvigil's own programs. The library targets never link this one.

option(TENSORVIGIL_WERROR "Treat warnings as errors" OFF)

add_library(tensorvigil_warnings INTERFACE)
if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  set(warnings
    -Wall -Wextra -Wpedantic -Wconversion -Wsign-conversion -Wshadow -Wold-style-cast -Wcast-qual
    -Wnon-virtual-dtor -Woverloaded-virtual -Wimplicit-fallthrough -Wundef)
  # `cmake --workflow` takes no -D arguments, hence the environment variable.
  if(TENSORVIGIL_WERROR OR "$ENV{TENSORVIGIL_WERROR}")
    list(APPEND warnings -Werror)
  endif()
  target_compile_options(tensorvigil_warnings INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:${warnings}>")
endif()
