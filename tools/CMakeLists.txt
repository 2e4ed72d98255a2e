find_package(Threads REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp */*.cpp)
add_executable(tensorvigil_command ${sources})
set_target_properties(tensorvigil_command PROPERTIES OUTPUT_NAME tensorvigil)
target_include_directories(tensorvigil_command PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(tensorvigil_command
  PRIVATE tensorvigil::json CLI11::CLI11 Threads::Threads tensorvigil_warnings)
set_source_files_properties(main.cpp PROPERTIES
  COMPILE_DEFINITIONS "TENSORVIGIL_VERSION=\"${tensorvigil_release}\""
  COMPILE_OPTIONS -O0)
