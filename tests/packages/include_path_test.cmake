# No build system: three include directories and the standard. The umbrella header needs no more.
cmake_minimum_required(VERSION 3.25)
include("${CMAKE_CURRENT_LIST_DIR}/workspace.cmake")

set(compiler c++)
if(DEFINED ENV{CXX})
  separate_arguments(compiler NATIVE_COMMAND "$ENV{CXX}")
endif()
expect_success(${compiler} -std=c++20 -pthread "-I${checkout}/include" "-I${xsimd_prefix}/include"
  "-I${Boost_prefix}/include" -include tensorvigil/tensorvigil.hpp
  "${program}/find_fault.cpp" -o "${program}/find_fault")
expect_fault("${program}/find_fault")
