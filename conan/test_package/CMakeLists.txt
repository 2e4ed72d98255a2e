cmake_minimum_required(VERSION 3.15)
project(find_fault LANGUAGES CXX)

find_package(tensorvigil REQUIRED CONFIG)

add_executable(find_fault find_fault.cpp)
target_link_libraries(find_fault PRIVATE tensorvigil::tensorvigil)

set(PARTS "" CACHE STRING "The optional parts to use: xtensor, json, zip, stacktrace")
foreach(part IN LISTS PARTS)
  string(TOUPPER "WITH_${part}" definition)
  target_compile_definitions(find_fault PRIVATE ${definition})
  target_link_libraries(find_fault PRIVATE tensorvigil::${part})
endforeach()
