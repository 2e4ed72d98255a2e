# Configures another project that uses tensorvigil, by MODE: add_subdirectory or find_package. It
# compiles nothing; the scripts in tests/packages build and run such a project.
cmake_minimum_required(VERSION 3.25)
include("${CMAKE_CURRENT_LIST_DIR}/sandbox.cmake")
include("${SOURCE}/cmake/dependency_table.cmake")

set(binary "${SCRATCH}/consumer")
set(consumer ${configure} -S "${CMAKE_CURRENT_LIST_DIR}/consumer" -B "${binary}")
if(MODE STREQUAL "find_package")
  # Installing needs no dependency, and the result may be moved.
  expect_success(${configure} -S "${SOURCE}" -B "${SCRATCH}/library")
  expect_success("${CMAKE_COMMAND}" --install "${SCRATCH}/library" --prefix "${SCRATCH}/staged")
  file(REMOVE_RECURSE "${SCRATCH}/library")
  file(MAKE_DIRECTORY "${root}")
  file(RENAME "${SCRATCH}/staged" "${root}/moved")
  list(APPEND consumer "-DCMAKE_PREFIX_PATH=${root}/moved")
else()
  list(APPEND consumer "-DVENDORED=${SOURCE}")
endif()

# Missing and outdated dependencies are named together.
fake_package("${root}/usr" xsimd 8.1.0)
expect_failure("xsimd 13 or newer.*found 8.1.0, which is too old.*Boost 1.74 or newer" ${consumer})
if(output MATCHES "Loaded xsimd")
  message(FATAL_ERROR "An xsimd that is too old was loaded:\n${output}")
endif()

# The project's own xsimd target is used, after a look at its version.
link_headers(boost/hana)
link_headers(xsimd)
file(WRITE "${SCRATCH}/old/xsimd/config/xsimd_config.hpp"
  "#define XSIMD_VERSION_MAJOR 12\n#define XSIMD_VERSION_MINOR 1\n#define XSIMD_VERSION_PATCH 1\n")
expect_failure("found 12.1.1 as the target 'xsimd'" ${consumer} "-DOWN_XSIMD=${SCRATCH}/old")
expect_success(${consumer} "-DOWN_XSIMD=${root}/usr/include")

# A later major version is accepted. Only a project that asks for xtensor needs it.
fake_package("${root}/usr" xsimd 14.0.0)
expect_success(${consumer})
tensorvigil_describe(xtensor)
expect_failure("install::xtensor_${dep_minimum}_or_newer" ${consumer} -DWITH_XTENSOR=ON)
if(MODE STREQUAL "find_package")
  expect_failure("xtensor ${dep_minimum} or newer" ${consumer} -DCOMPONENTS=xtensor)
  expect_failure("no component 'xtensr'" ${consumer} -DCOMPONENTS=xtensr)
endif()

# So too for JSON. With no libbacktrace in sight, stack traces fall back on addr2line.
fake_package("${root}/usr" nlohmann_json 3.10.5)
expect_failure("install::nlohmann_json_3.11_or_newer" ${consumer} -DALSO_LINK=tensorvigil::json)
if(MODE STREQUAL "find_package")
  expect_failure("nlohmann_json 3.11 or newer.*found 3.10.5" ${consumer} -DCOMPONENTS=json)
endif()
fake_package("${root}/usr" nlohmann_json 3.11.2)
file(APPEND "${root}/usr/share/cmake/nlohmann_json/nlohmann_jsonConfig.cmake"
  "add_library(nlohmann_json::nlohmann_json ALIAS nlohmann_json)\n")
file(WRITE "${SCRATCH}/both.cmake"
  "set(ALSO_LINK tensorvigil::json tensorvigil::stacktrace CACHE STRING \"\")\n"
  "set(COMPONENTS json stacktrace CACHE STRING \"\")\n")
expect_success(${consumer} -C "${SCRATCH}/both.cmake")
file(READ "${binary}/compile_commands.json" commands)
if(NOT commands MATCHES "-DBOOST_STACKTRACE_USE_ADDR2LINE")
  message(FATAL_ERROR "tensorvigil::stacktrace chose no backend:\n${commands}")
endif()

expect_failure("install::miniz_3.0_or_newer" ${consumer} -DALSO_LINK=tensorvigil::zip)
if(MODE STREQUAL "find_package")
  expect_failure("miniz 3.0 or newer" ${consumer} -DCOMPONENTS=zip)
endif()

fake_package("${root}/usr" xtensor 0.27.1)
file(APPEND "${root}/usr/share/cmake/xtensor/xtensorConfig.cmake" "find_package(TBB QUIET)\n")
expect_success(${consumer} -DWITH_XTENSOR=ON -DCOMPONENTS=xtensor)

expect_success("${CMAKE_CTEST_COMMAND}" --test-dir "${binary}" --build-config Debug --show-only)
if(NOT output MATCHES "Total Tests: 2\n")
  message(FATAL_ERROR "The consumer should have its own two tests and no others:\n${output}")
endif()
if(EXISTS "${conda_log}" OR EXISTS "${binary}/_deps")
  message(FATAL_ERROR "tensorvigil tried to download something.")
endif()

file(READ "${binary}/compile_commands.json" commands)
string(JSON count LENGTH "${commands}")
if(NOT count EQUAL 2)
  message(FATAL_ERROR "The consumer should compile its own two files and no others:\n${commands}")
endif()
foreach(index RANGE 1)
  string(JSON command GET "${commands}" ${index} command)
  separate_arguments(flags NATIVE_COMMAND "${command}")
  list(FILTER flags INCLUDE REGEX "^-")
  list(FILTER flags EXCLUDE REGEX "^-(I.*|isystem|isysroot|arch|std=.*|pthread|o|c)$")
  list(FILTER flags EXCLUDE REGEX "^-DCMAKE_INTDIR=")
  if(flags)
    message(FATAL_ERROR "tensorvigil added the flags ${flags}")
  endif()
endforeach()

expect_success("${CMAKE_COMMAND}" --install "${binary}" --prefix "${SCRATCH}/installed")
if(EXISTS "${SCRATCH}/installed")
  message(FATAL_ERROR "tensorvigil added to the consumer's installation:\n${output}")
endif()
