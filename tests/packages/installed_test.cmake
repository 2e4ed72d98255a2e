# The installed CMake package, after it was moved and its sources were deleted.
cmake_minimum_required(VERSION 3.25)
include("${CMAKE_CURRENT_LIST_DIR}/workspace.cmake")

expect_success("${CMAKE_COMMAND}" -S "${checkout}" -B "${checkout}/build")
expect_success("${CMAKE_COMMAND}" --install "${checkout}/build" --prefix "${SCRATCH}/staged")
file(REMOVE_RECURSE "${checkout}")
file(RENAME "${SCRATCH}/staged" "${SCRATCH}/moved here")

set(ENV{CMAKE_PREFIX_PATH} "${SCRATCH}/moved here:${prefix_path}")
expect_success("${CMAKE_COMMAND}" -S "${program}" -B "${program}/build")
expect_success("${CMAKE_COMMAND}" --build "${program}/build")
expect_fault("${program}/build/find_fault")
