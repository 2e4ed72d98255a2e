cmake_minimum_required(VERSION 3.25)

# Inside another project, project(VERSION) would become that project's CMAKE_PROJECT_VERSION.
set(tensorvigil_release 0.1.0)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  project(tensorvigil VERSION ${tensorvigil_release} LANGUAGES CXX)
else()
  project(tensorvigil LANGUAGES CXX)
endif()

include(cmake/find_dependencies.cmake)

add_library(tensorvigil INTERFACE)
add_library(tensorvigil::tensorvigil ALIAS tensorvigil)
target_compile_features(tensorvigil INTERFACE cxx_std_20)
target_include_directories(tensorvigil INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")

foreach(component IN ITEMS xtensor json stacktrace zip)
  add_library(tensorvigil_${component} INTERFACE)
  add_library(tensorvigil::${component} ALIAS tensorvigil_${component})
  set_target_properties(tensorvigil_${component} PROPERTIES EXPORT_NAME ${component})
  target_link_libraries(tensorvigil_${component} INTERFACE tensorvigil::tensorvigil)
endforeach()
target_link_libraries(tensorvigil_zip INTERFACE tensorvigil::json)

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/programs.cmake)
else()
  tensorvigil_link_dependencies(problem)
  if(problem)
    message(FATAL_ERROR "${problem}")
  endif()
endif()

if(PROJECT_IS_TOP_LEVEL OR TENSORVIGIL_INSTALL)
  include(cmake/install.cmake)
endif()
