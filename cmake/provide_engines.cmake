# The programs that need a real engine. For each chosen engine NAME this file makes the target
# engine::NAME, sets NAME_prefix to where it is installed, and includes engines/NAME.cmake.
#
# That file adds its programs with the functions below, naming sources from the project's root. It
# may also call tensorvigil_fetch_model and tensorvigil_provide_python, and may depend on the target
# tensorvigil_command, which is otherwise not built.

include("${CMAKE_CURRENT_LIST_DIR}/engine_table.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/fetch_model.cmake")

set(TENSORVIGIL_ENGINES "" CACHE STRING "Some of libtorch;llama;onnxruntime. Empty for all.")

# Makes engine::<name> if the engine is on the machine, and sets <name>_prefix.
function(_tensorvigil_find_engine name)
  tensorvigil_describe_engine(${name})
  find_path(headers ${engine_header} PATH_SUFFIXES ${engine_folders} NO_CACHE)
  if(NOT headers)
    return()
  endif()
  # The libraries must be those of the same installation.
  string(REGEX REPLACE "^(.*)/include(/.*)?$" "\\1" prefix "${headers}")
  set(files "")
  foreach(library IN LISTS engine_libraries)
    find_library(file_of_${library} ${library} PATHS "${prefix}"
      PATH_SUFFIXES lib lib64 lib/${CMAKE_LIBRARY_ARCHITECTURE} NO_DEFAULT_PATH NO_CACHE)
    if(NOT file_of_${library})
      return()
    endif()
    list(APPEND files "${file_of_${library}}")
  endforeach()

  list(POP_FRONT files main_file)
  add_library(engine::${name} SHARED IMPORTED GLOBAL)
  set_target_properties(engine::${name} PROPERTIES IMPORTED_LOCATION "${main_file}")
  target_link_libraries(engine::${name} INTERFACE ${files})
  target_include_directories(engine::${name} INTERFACE "${headers}")
  if(name STREQUAL "libtorch")
    target_include_directories(engine::${name} INTERFACE "${headers}/torch/csrc/api/include")
  endif()
  tensorvigil_use_runtime_beside(engine::${name})
  set(${name}_prefix "${prefix}" PARENT_SCOPE)
endfunction()

# From the machine, else from conda-forge. Sets <name>_prefix.
function(tensorvigil_provide_engine name)
  tensorvigil_describe_engine(${name})
  _tensorvigil_find_engine(${name})
  set(conda_failure "TENSORVIGIL_FETCH_DEPENDENCIES is off")
  if(NOT TARGET engine::${name} AND TENSORVIGIL_FETCH_DEPENDENCIES)
    set(installed "${TENSORVIGIL_DEPS_DIR}/${name}-${engine_pin}")
    file(LOCK "${TENSORVIGIL_DEPS_DIR}/${name}.lock" GUARD FUNCTION)
    tensorvigil_conda_install("${installed}" "${engine_conda}")
    if(NOT conda_failure)
      set(CMAKE_PREFIX_PATH "${installed}")
      _tensorvigil_find_engine(${name})
      set(conda_failure "${installed} is unusable, delete it")
    endif()
  endif()
  if(NOT TARGET engine::${name})
    message(FATAL_ERROR "This build of tensorvigil needs:\n"
      "  ${name} (conda-forge: ${engine_conda})\n    conda-forge: ${conda_failure}\n"
      "Install it and add its prefix to the CMAKE_PREFIX_PATH environment variable, or name only "
      "the other engines in TENSORVIGIL_ENGINES.")
  endif()
  message(STATUS "Using ${name} in ${${name}_prefix}")
  return(PROPAGATE ${name}_prefix)
endfunction()

# Compiles each header that needs <engine> alone. Linking them all exposes a missing `inline`.
function(_tensorvigil_check_engine_headers engine)
  tensorvigil_describe_engine(${engine})
  set(root "${PROJECT_SOURCE_DIR}/include")
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE "${root}" "${root}/*.hpp")
  list(FILTER headers INCLUDE REGEX "${engine_ours}")
  file(CONFIGURE OUTPUT alone/main.cpp CONTENT "int main() {}\n")
  add_executable(${engine}_headers "${PROJECT_BINARY_DIR}/alone/main.cpp")
  foreach(header IN LISTS headers)
    file(CONFIGURE OUTPUT "alone/${header}.cpp" CONTENT "#include <${header}>\n")
    target_sources(${engine}_headers PRIVATE "${PROJECT_BINARY_DIR}/alone/${header}.cpp")
  endforeach()
  target_compile_options(${engine}_headers PRIVATE -O0 ${engine_strict})
  target_link_libraries(${engine}_headers
    PRIVATE engine::${engine} tensorvigil::zip tensorvigil_warnings)
  add_test(NAME ${engine}.headers COMMAND ${engine}_headers)
endfunction()

# tensorvigil_add_engine_suite(<target> <engine> <source>...) adds a Catch2 program. CTest lists its
# cases as "<engine>.CASE".
function(tensorvigil_add_engine_suite target engine)
  tensorvigil_add_suite(${target} ${engine} ${ARGN})
  target_link_libraries(${target} PRIVATE engine::${engine})
endfunction()

# tensorvigil_add_engine_example(<target> <engine> <source>...) adds build/engines/<target>.
function(tensorvigil_add_engine_example target engine)
  add_executable(${target} ${ARGN})
  target_link_libraries(${target}
    PRIVATE engine::${engine} tensorvigil::tensorvigil tensorvigil_warnings)
endfunction()

# tensorvigil_add_engine_benchmark(<target> <engine> <source>... [ARGS <argument>...]) adds a
# program, and the target run_<target>, which is a part of run_engine_benchmarks.
function(tensorvigil_add_engine_benchmark target engine)
  cmake_parse_arguments(PARSE_ARGV 2 benchmark "" "" ARGS)
  tensorvigil_add_engine_example(${target} ${engine} ${benchmark_UNPARSED_ARGUMENTS})
  target_compile_definitions(${target} PRIVATE NDEBUG)
  add_custom_target(run_${target} COMMAND ${target} ${benchmark_ARGS} USES_TERMINAL VERBATIM)
  # As commands of one target, the benchmarks run in turn, once all are compiled.
  add_custom_command(TARGET run_engine_benchmarks POST_BUILD
    COMMAND ${target} ${benchmark_ARGS} USES_TERMINAL VERBATIM)
  add_dependencies(run_engine_benchmarks ${target})
endfunction()

add_custom_target(run_engine_benchmarks)

block()
  # `cmake --workflow` takes no -D arguments, hence the environment variable.
  set(chosen ${TENSORVIGIL_ENGINES} $ENV{TENSORVIGIL_ENGINES})
  if(NOT chosen)
    file(GLOB chosen CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/engines/*.cmake")
    list(TRANSFORM chosen REPLACE "^.*/([^/]+)\\.cmake$" "\\1")
  endif()
  list(REMOVE_DUPLICATES chosen)
  foreach(name IN LISTS chosen)
    block()
      tensorvigil_provide_engine(${name})
      _tensorvigil_check_engine_headers(${name})
      include("${CMAKE_CURRENT_LIST_DIR}/engines/${name}.cmake")
    endblock()
  endforeach()
endblock()
