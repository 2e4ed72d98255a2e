# FetchContent from a git URL. The repository is made from the working tree, so that changes which
# are not yet committed are tested too.
cmake_minimum_required(VERSION 3.25)
include("${CMAKE_CURRENT_LIST_DIR}/workspace.cmake")

set(ENV{GIT_CONFIG_GLOBAL} /dev/null)
set(git git -C "${checkout}" -c user.name=test -c user.email=test@example.invalid)
expect_success(${git} init)
expect_success(${git} add .)
expect_success(${git} commit --message Release)
expect_success(${git} rev-parse HEAD)
string(STRIP "${output}" commit)

file(COPY_FILE "${CMAKE_CURRENT_LIST_DIR}/fetch_content/CMakeLists.txt" "${program}/CMakeLists.txt")
set(ENV{CMAKE_PREFIX_PATH} "${prefix_path}")
expect_success("${CMAKE_COMMAND}" -S "${program}" -B "${program}/build"
  "-DREPOSITORY=file://${checkout}" -DCOMMIT=${commit})
file(REMOVE_RECURSE "${checkout}")
expect_success("${CMAKE_COMMAND}" --build "${program}/build")
expect_fault("${program}/build/find_fault")
