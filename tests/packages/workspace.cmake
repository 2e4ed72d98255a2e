# What a user starts with, under SCRATCH: a copy of the sources (`checkout`), a program of their own
# (`program`), and a file of tensors (`stored`). .ci/packages runs the scripts that include this.

set(PROJECT_SOURCE_DIR "${SOURCE}")
include("${SOURCE}/cmake/provide_dependencies.cmake")
include("${SOURCE}/tests/build/expect.cmake")

set(parts xtensor json zip stacktrace)
file(STRINGS "${SOURCE}/CMakeLists.txt" release REGEX "^set\\(tensorvigil_release ")
string(REGEX MATCH "[0-9.]+" release "${release}")

set(checkout "${SCRATCH}/checkout")
foreach(entry IN ITEMS CMakeLists.txt LICENSE cmake conan include vcpkg)
  file(COPY "${SOURCE}/${entry}" DESTINATION "${checkout}" PATTERN build EXCLUDE)
endforeach()
set(program "${SCRATCH}/program")
file(COPY "${checkout}/conan/test_package/" DESTINATION "${program}")
set(stored "${SCRATCH}/stored.npz")
expect_success(python3 "${CMAKE_CURRENT_LIST_DIR}/write_npz.py" "${stored}")

function(install_once prefix)
  tensorvigil_conda_install("${prefix}" ${ARGN})
  if(conda_failure)
    message(FATAL_ERROR "Could not install ${ARGN}: ${conda_failure}")
  endif()
endfunction()

# Sets <name>_prefix for each dependency, at the version and in the place that the presets use.
set(prefixes "")
foreach(name IN ITEMS xsimd Boost xtensor nlohmann_json miniz)
  tensorvigil_describe(${name})
  set(${name}_prefix "${TENSORVIGIL_DEPS_DIR}/${name}-${dep_pin}")
  install_once("${${name}_prefix}" ${dep_conda})
  list(APPEND prefixes "${${name}_prefix}")
endforeach()
cmake_path(CONVERT "${prefixes}" TO_NATIVE_PATH_LIST prefix_path)

function(expect_output pattern)
  if(NOT output MATCHES "${pattern}")
    message(FATAL_ERROR "Expected '${pattern}' in:\n${output}")
  endif()
endfunction()

# Runs the program, which was built with the parts that follow.
function(expect_fault executable)
  expect_success("${executable}" "${stored}")
  expect_output("step 2: activation \"log_probs\" has 1 -Inf among 6 values, first at index .1, 2.")
  if("json" IN_LIST ARGN)
    expect_output("Sampling rate: 0.25\n")
  endif()
  if("zip" IN_LIST ARGN)
    expect_output("Stored tensor: fc.weight\n")
  endif()
  if("stacktrace" IN_LIST ARGN)
    expect_output("#0 [^\n]*healthy_steps[^\n]* at [^\n]*find_fault.cpp:[0-9]+\n")
  endif()
endfunction()

# Configures the program in <binary> with the arguments that follow. Linking each part must be
# possible if it is in the list <available>, and an error that matches <refusal> if not. In that
# pattern, PART stands for the part.
function(expect_parts binary available refusal)
  set(configure "${CMAKE_COMMAND}" -S "${program}" -B "${binary}" ${ARGN})
  foreach(part IN LISTS parts)
    if(NOT part IN_LIST available)
      string(REPLACE PART ${part} pattern "${refusal}")
      expect_failure("${pattern}" ${configure} -DPARTS=${part})
    endif()
  endforeach()
  file(WRITE "${binary}/parts.cmake" "set(PARTS \"${available}\" CACHE STRING \"\" FORCE)\n")
  expect_success(${configure} -C "${binary}/parts.cmake")
endfunction()
