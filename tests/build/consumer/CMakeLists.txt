# A project that uses tensorvigil. consumer_test.cmake drives it.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)
enable_testing()
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

if(OWN_XSIMD)
  add_library(xsimd INTERFACE)
  target_include_directories(xsimd INTERFACE "$<BUILD_INTERFACE:${OWN_XSIMD}>")
endif()

get_property(cache_before DIRECTORY PROPERTY CACHE_VARIABLES)
if(VENDORED)
  add_subdirectory("${VENDORED}" tensorvigil)
else()
  find_package(tensorvigil 0.1 REQUIRED ${COMPONENTS})
  find_package(tensorvigil REQUIRED) # Large projects ask more than once.
endif()

# The cache may gain what project() and FindThreads write, and where each dependency was found.
get_property(added DIRECTORY PROPERTY CACHE_VARIABLES)
list(REMOVE_ITEM added ${cache_before} xsimd_DIR xtensor_DIR xtl_DIR nlohmann_json_DIR
  TENSORVIGIL_HANA_INCLUDE_DIR)
list(FILTER added EXCLUDE REGEX "^tensorvigil_((SOURCE_|BINARY_)?DIR|IS_TOP_LEVEL)$|PTHREAD")
if(added)
  message(FATAL_ERROR "tensorvigil added to the cache: ${added}")
endif()

file(CONFIGURE OUTPUT main.cpp CONTENT "int main() {}\n")
add_executable(guard "${PROJECT_BINARY_DIR}/main.cpp")
target_link_libraries(guard PRIVATE tensorvigil::tensorvigil)
add_test(NAME guard COMMAND guard)

if(ALSO_LINK)
  target_link_libraries(guard PRIVATE ${ALSO_LINK})
endif()

if(WITH_XTENSOR)
  add_executable(guard_xtensor "${PROJECT_BINARY_DIR}/main.cpp")
  target_link_libraries(guard_xtensor PRIVATE tensorvigil::xtensor)
  add_test(NAME guard_xtensor COMMAND guard_xtensor)
endif()
