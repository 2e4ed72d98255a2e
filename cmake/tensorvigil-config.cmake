# find_package(tensorvigil [COMPONENTS xtensor json stacktrace zip]) defines
# tensorvigil::tensorvigil and a target for each component. Naming one makes its missing dependency
# an error at once.

if(CMAKE_VERSION VERSION_LESS 3.25)
  set(tensorvigil_FOUND FALSE)
  set(tensorvigil_NOT_FOUND_MESSAGE "tensorvigil needs CMake 3.25 or newer.")
  return()
endif()

cmake_policy(PUSH)
cmake_policy(VERSION 3.25)
block(PROPAGATE tensorvigil_FOUND tensorvigil_NOT_FOUND_MESSAGE
      tensorvigil_xtensor_FOUND tensorvigil_json_FOUND tensorvigil_stacktrace_FOUND
      tensorvigil_zip_FOUND)
  include("${CMAKE_CURRENT_LIST_DIR}/find_dependencies.cmake")
  include("${CMAKE_CURRENT_LIST_DIR}/tensorvigil-targets.cmake")

  set(required "")
  foreach(component IN LISTS tensorvigil_FIND_COMPONENTS)
    if(tensorvigil_FIND_REQUIRED_${component})
      list(APPEND required ${component})
    endif()
  endforeach()
  if("zip" IN_LIST required)
    list(APPEND required json)
  endif()
  tensorvigil_link_dependencies(problem ${required})

  list(REMOVE_ITEM required xtensor json stacktrace zip)
  foreach(component IN LISTS required)
    set(problem
      "tensorvigil has no component '${component}'. It has xtensor, json, stacktrace and zip.")
  endforeach()
  if(problem)
    set(tensorvigil_FOUND FALSE)
    set(tensorvigil_NOT_FOUND_MESSAGE "${problem}")
  endif()
endblock()
cmake_policy(POP)
