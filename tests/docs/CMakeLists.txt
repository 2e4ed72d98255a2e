# The manual's code, but for the engines' blocks: cmake/engines/NAME.cmake compiles those.

include(compile_manual.cmake)

tensorvigil_provide(Eigen3)
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)
tensorvigil_compile_manual(library
  tensorvigil::xtensor tensorvigil::zip tensorvigil::stacktrace Eigen3::Eigen MPI::MPI_CXX)
target_include_directories(manual_library PRIVATE .. ../backend/cuda/mock)

add_executable(run_manual)
target_link_libraries(run_manual PRIVATE manual_library)

get_directory_property(python DIRECTORY ../tools DEFINITION test_python)
add_test(NAME manual
  COMMAND "${python}" -B -m pytest -q -p no:cacheprovider "${CMAKE_CURRENT_SOURCE_DIR}")
set_tests_properties(manual PROPERTIES ENVIRONMENT
  "TENSORVIGIL_MANUAL=$<TARGET_FILE:run_manual>;TENSORVIGIL_COMMAND=$<TARGET_FILE:tensorvigil_command>")
