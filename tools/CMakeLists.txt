find_package(Threads REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp */*.cpp)
add_executable(tensorvigil_command ${sources})
set_target_properties(tensorvigil_command PROPERTIES OUTPUT_NAME tensorvigil)
target_include_directories(tensorvigil_command PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(tensorvigil_command
  PRIVATE tensorvigil::zip CLI11::CLI11 Threads::Threads tensorvigil_warnings)
set_source_files_properties(main.cpp PROPERTIES
  COMPILE_DEFINITIONS "TENSORVIGIL_VERSION=\"${tensorvigil_release}\""
  COMPILE_OPTIONS -O0)

include(report/embed.cmake OPTIONAL)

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
