# The installed command, after it was moved and its build folder was deleted.
cmake_minimum_required(VERSION 3.25)
include("${CMAKE_CURRENT_LIST_DIR}/workspace.cmake")

# With that preset's flags and at the depth of its folder, ccache has every object already.
set(binary "${SOURCE}/build/packages-command")
expect_success("${CMAKE_COMMAND}" -S "${SOURCE}" --preset command -B "${binary}"
  -DTENSORVIGIL_BUILD_COMMAND_TESTS=OFF -DTENSORVIGIL_BUILD_COMMAND=ON)
expect_success("${CMAKE_COMMAND}" --build "${binary}")
expect_success("${CMAKE_COMMAND}" --install "${binary}" --prefix "${SCRATCH}/staged")
file(REMOVE_RECURSE "${binary}")
file(RENAME "${SCRATCH}/staged" "${SCRATCH}/moved here")
set(command "${SCRATCH}/moved here/bin/tensorvigil")

# The presets still need build/deps, so it stays, and the loader is asked whether it would be missed.
unset(ENV{LD_LIBRARY_PATH})
expect_success(ldd "${command}")
foreach(forbidden IN ITEMS "${SOURCE}/" "not found")
  string(FIND "${output}" "${forbidden}" at)
  if(NOT at EQUAL -1)
    message(FATAL_ERROR "The installed command needs what was not installed with it:\n${output}")
  endif()
endforeach()

expect_success("${command}" --version)
expect_output("${release}")
expect_failure("fc.weight .* 1 NaN, first at .1, 0." "${command}" inspect "${stored}")
