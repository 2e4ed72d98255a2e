find_package(Threads REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
file(GLOB parts CONFIGURE_DEPENDS */*.cpp)
add_executable(tensorvigil_command ${sources} ${parts})
tensorvigil_combine_folders(tensorvigil_command ${parts})
set_target_properties(tensorvigil_command PROPERTIES OUTPUT_NAME tensorvigil)
target_include_directories(tensorvigil_command PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(tensorvigil_command
  PRIVATE tensorvigil::zip CLI11::CLI11 Threads::Threads tensorvigil_warnings)
set_source_files_properties(main.cpp PROPERTIES
  COMPILE_DEFINITIONS "TENSORVIGIL_VERSION=\"${tensorvigil_release}\""
  COMPILE_OPTIONS -O0)

include(report/embed.cmake OPTIONAL)

# tensorvigil_command_use_ggml(<target> [<prefix>]) lets a program's `inspect` read GGUF. That needs
# only ggml's base library: no backend, BLAS or GPU driver.
function(tensorvigil_command_use_ggml target)
  find_path(ggml_headers ggml.h HINTS ${ARGN} PATH_SUFFIXES include NO_CACHE)
  find_library(ggml_base ggml-base HINTS ${ARGN} PATH_SUFFIXES lib lib64 NO_CACHE)
  if(NOT ggml_headers OR NOT ggml_base)
    message(FATAL_ERROR "TENSORVIGIL_COMMAND_GGML needs ggml.h and the library ggml-base "
      "(conda-forge: llama.cpp). Add their prefix to CMAKE_PREFIX_PATH.")
  endif()
  add_library(${target}_ggml SHARED IMPORTED GLOBAL)
  set_target_properties(${target}_ggml PROPERTIES IMPORTED_LOCATION "${ggml_base}")
  tensorvigil_use_runtime_beside(${target}_ggml)
  target_link_libraries(${target} PRIVATE ${target}_ggml)
  set_target_properties(${target} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  # The folder may hold other versions of the command's dependencies, so it is searched last.
  set_source_files_properties("${PROJECT_SOURCE_DIR}/tools/inspect/ggml.cpp"
    TARGET_DIRECTORY ${target} PROPERTIES
    COMPILE_DEFINITIONS TENSORVIGIL_COMMAND_GGML COMPILE_OPTIONS "-idirafter;${ggml_headers}")
endfunction()

option(TENSORVIGIL_COMMAND_GGML "Build the command with ggml, so that inspect reads GGUF" OFF)
if(TENSORVIGIL_COMMAND_GGML)
  tensorvigil_command_use_ggml(tensorvigil_command)
endif()

include(GNUInstallDirs)
install(TARGETS tensorvigil_command)

# conda-forge has miniz only as a shared library. A copy goes with the command, which then outlives
# the build folder and may be moved.
tensorvigil_dependency_target(miniz miniz_target)
get_target_property(miniz_imported ${miniz_target} IMPORTED)
get_target_property(miniz_type ${miniz_target} TYPE)
if(miniz_imported AND miniz_type STREQUAL "SHARED_LIBRARY")
  get_target_property(miniz_file ${miniz_target} LOCATION)
  cmake_path(GET miniz_file PARENT_PATH miniz_folder)
  if(NOT miniz_folder IN_LIST CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES)
    install(IMPORTED_RUNTIME_ARTIFACTS ${miniz_target}
      LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}/tensorvigil")
    file(RELATIVE_PATH to_libraries "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
    set_target_properties(tensorvigil_command PROPERTIES
      INSTALL_RPATH "$<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>/${to_libraries}/tensorvigil")
  endif()
endif()
