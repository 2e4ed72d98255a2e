# Takes the place of the program's own CMakeLists.txt in fetch_content_test.cmake.
cmake_minimum_required(VERSION 3.25)
project(find_fault LANGUAGES CXX)

include(FetchContent)
FetchContent_Declare(tensorvigil GIT_REPOSITORY "${REPOSITORY}" GIT_TAG "${COMMIT}")
FetchContent_MakeAvailable(tensorvigil)

add_executable(find_fault find_fault.cpp)
target_link_libraries(find_fault PRIVATE tensorvigil::tensorvigil)
