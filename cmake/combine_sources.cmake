# Most of the time that a file takes to compile goes to the kernels and the other templates that its
# neighbours instantiate too, so many files are compiled as one.

option(TENSORVIGIL_COMBINE_SOURCES "Compile the tests and the command many files at a time" ON)

# Adds Catch2 sources to <target>. CMake's own unity build would make the names of tests clash.
function(tensorvigil_combine_tests target)
  if(NOT TENSORVIGIL_COMBINE_SOURCES)
    target_sources(${target} PRIVATE ${ARGN})
    return()
  endif()
  set(script "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/write_combined_tests.cmake")
  set(most_files 32) # More would need too much memory, and leave cores idle.
  math(EXPR count "${ARGC} - 1")
  math(EXPR parts "(${count} + ${most_files} - 1) / ${most_files}")
  math(EXPR size "(${count} + ${parts} - 1) / ${parts}")
  foreach(part RANGE 1 ${parts})
    math(EXPR first "(${part} - 1) * ${size}")
    list(SUBLIST ARGN ${first} ${size} sources)
    list(TRANSFORM sources PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/" REGEX "^[^/:]+(/|$)")
    set(unit "${CMAKE_CURRENT_BINARY_DIR}/${target}_${part}.cpp")
    add_custom_command(OUTPUT "${unit}"
      COMMAND "${CMAKE_COMMAND}" "-DUNIT=${unit}" "-DSOURCES=${sources}" -P "${script}"
      DEPENDS ${sources} "${script}"
      VERBATIM)
    target_sources(${target} PRIVATE "${unit}")
  endforeach()
endfunction()

# Compiles the sources of <target> that share a folder as one file, as .ci/lint checks them.
function(tensorvigil_combine_folders target)
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ${TENSORVIGIL_COMBINE_SOURCES} UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS ARGN)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()
