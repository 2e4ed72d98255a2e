# The command's tests are in Python, where the real writers and readers of its formats are.

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS requirements.txt)
file(STRINGS requirements.txt requirements REGEX "^[^#]")
tensorvigil_provide_python(test_python ${requirements})
add_custom_target(command_tests ALL)
add_dependencies(command_tests test_python)

# Each .cpp file is a program that the tests run, for files that the library itself wrote.
file(GLOB programs CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS programs)
  cmake_path(GET source STEM name)
  add_executable(command_test_${name} "${source}")
  set_target_properties(command_test_${name} PROPERTIES OUTPUT_NAME ${name})
  target_compile_options(command_test_${name} PRIVATE -O0)
  target_link_libraries(command_test_${name} PRIVATE tensorvigil::zip tensorvigil_warnings)
endforeach()
foreach(name IN ITEMS copy_tensors diff_library)
  target_compile_options(command_test_${name} PRIVATE -fno-exceptions -fno-rtti -ffast-math)
endforeach()
target_link_libraries(command_test_incident PRIVATE tensorvigil::json tensorvigil::stacktrace)

# MPI's own C++ bindings were withdrawn, and do not compile without warnings.
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI COMPONENTS CXX)
if(NOT MPI_FOUND)
  message(FATAL_ERROR "The command's tests need Open MPI (Debian: libopenmpi-dev and openmpi-bin).")
endif()
add_executable(data_parallel mpi/data_parallel.cpp)
target_compile_options(data_parallel PRIVATE -O0)
target_link_libraries(data_parallel PRIVATE digits_network MPI::MPI_CXX tensorvigil_warnings)

file(GLOB tests CONFIGURE_DEPENDS test_*.py)
foreach(test IN LISTS tests)
  cmake_path(GET test STEM name)
  string(REGEX REPLACE "^test_" "command." name ${name})
  add_test(NAME ${name} COMMAND "${test_python}" -B -m pytest -q -p no:cacheprovider "${test}")
  set_tests_properties(${name} PROPERTIES ENVIRONMENT
    "TENSORVIGIL_BUILD=${PROJECT_BINARY_DIR};TENSORVIGIL_COMMAND=$<TARGET_FILE:tensorvigil_command>")
endforeach()
