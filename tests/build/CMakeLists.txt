# Tests of the headers as a set, and of the build system.

# One file includes every header. It is linked twice, which exposes a missing `inline`.
# Each header also gets a file that includes nothing else, for `.ci/lint HEADER`. Nothing builds
# those by default: `.ci/hosts headers` is the check.
set(include_root "${PROJECT_SOURCE_DIR}/include")
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE "${include_root}" "${include_root}/*.hpp")
# The presets `engines` and `command` compile these.
list(FILTER headers EXCLUDE REGEX "/backend/(libtorch|ggml|llama|onnxruntime|mpi)[./]")
set(sources "")
set(all_includes "")
foreach(header IN LISTS headers)
  set(line "#include <${header}>\n")
  file(CONFIGURE OUTPUT "alone/${header}.cpp" CONTENT "${line}")
  list(APPEND sources "${CMAKE_CURRENT_BINARY_DIR}/alone/${header}.cpp")
  string(APPEND all_includes "${line}")
endforeach()
file(CONFIGURE OUTPUT all_headers.cpp CONTENT "${all_includes}")
file(CONFIGURE OUTPUT main.cpp CONTENT "int main() {}\n")

add_library(all_headers OBJECT "${CMAKE_CURRENT_BINARY_DIR}/all_headers.cpp")
add_executable(tensorvigil_headers "${CMAKE_CURRENT_BINARY_DIR}/main.cpp")
target_link_libraries(tensorvigil_headers PRIVATE all_headers $<TARGET_OBJECTS:all_headers>)
add_library(headers_alone OBJECT EXCLUDE_FROM_ALL ${sources})
foreach(target IN ITEMS all_headers headers_alone)
  target_compile_options(${target} PRIVATE -O0)
  target_link_libraries(${target} PRIVATE tensorvigil::xtensor tensorvigil::zip
    tensorvigil::stacktrace ${array_libraries} tensorvigil_warnings)
endforeach()
add_test(NAME build.headers COMMAND tensorvigil_headers)

add_test(NAME build.layering COMMAND "${CMAKE_COMMAND}"
  "-DROOT=${include_root}/tensorvigil" -P "${CMAKE_CURRENT_SOURCE_DIR}/layering.cmake")

# Runs <script>.cmake with a scratch directory of its own and this build's tools.
function(tensorvigil_add_script_test name script)
  add_test(NAME build.${name} COMMAND "${CMAKE_COMMAND}"
    "-DSOURCE=${PROJECT_SOURCE_DIR}"
    "-DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}/scratch/${name}"
    "-DGENERATOR=${CMAKE_GENERATOR}"
    "-DCOMPILER=${CMAKE_CXX_COMPILER}"
    "-DINCLUDE_DIRS=$<TARGET_PROPERTY:all_headers,INCLUDE_DIRECTORIES>"
    ${ARGN} -P "${CMAKE_CURRENT_SOURCE_DIR}/${script}.cmake")
endfunction()

tensorvigil_add_script_test(layering_rejects_bad_trees layering_test)
tensorvigil_add_script_test(add_subdirectory consumer_test -DMODE=add_subdirectory)
tensorvigil_add_script_test(find_package consumer_test -DMODE=find_package)
tensorvigil_add_script_test(provide_dependencies provide_test)
