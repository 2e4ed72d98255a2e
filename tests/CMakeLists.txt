tensorvigil_dependency_target(mdspan mdspan_target)
set(array_libraries Eigen3::Eigen dlpack::dlpack ${mdspan_target})

file(GLOB numeric_sources CONFIGURE_DEPENDS core/*.cpp simd/*.cpp stat/*.cpp detect/*.cpp)
file(GLOB other_sources CONFIGURE_DEPENDS
  config/*.cpp io/*.cpp collect/*.cpp act/*.cpp pipeline/*.cpp report/*.cpp backend/*.cpp
  backend/cuda/*.cpp analyze/*.cpp probe_test.cpp)
# It replaces the global operator new, so it cannot be combined with the others.
set(allocation_test "${CMAKE_CURRENT_SOURCE_DIR}/pipeline/allocation_test.cpp")
list(REMOVE_ITEM other_sources "${allocation_test}")

tensorvigil_add_suite(tensorvigil_tests unit ${numeric_sources})

# Optimising these takes far longer than they run, and the optimiser has no say in what they test.
tensorvigil_add_suite(tensorvigil_tests_behaviour behaviour ${other_sources})
target_compile_options(tensorvigil_tests_behaviour PRIVATE -O0)
target_sources(tensorvigil_tests_behaviour PRIVATE "${allocation_test}")
target_include_directories(tensorvigil_tests_behaviour PRIVATE backend/cuda/mock)
target_link_libraries(tensorvigil_tests_behaviour
  PRIVATE tensorvigil::xtensor tensorvigil::json tensorvigil::stacktrace ${array_libraries})

add_library(mock_nvml MODULE analyze/mock/nvml.cpp)
target_link_libraries(mock_nvml PRIVATE tensorvigil::tensorvigil tensorvigil_warnings)
add_dependencies(tensorvigil_tests_behaviour mock_nvml)
target_compile_definitions(tensorvigil_tests_behaviour PRIVATE "MOCK_NVML=\"$<TARGET_FILE:mock_nvml>\"")
target_link_libraries(tensorvigil_tests_behaviour PRIVATE ${CMAKE_DL_LIBS})

# Linking with -ffast-math matters as well: it makes the process flush subnormals to zero.
tensorvigil_add_suite(tensorvigil_tests_fast_math fast_math ${numeric_sources})
target_compile_options(tensorvigil_tests_fast_math PRIVATE -ffast-math)
target_link_options(tensorvigil_tests_fast_math PRIVATE -ffast-math)

# The other tests use the kernels too, so the kernels' own tests, the slowest to compile, are left out.
# The two suites above run the same cases optimised.
set(without_kernel_tests ${numeric_sources})
list(FILTER without_kernel_tests EXCLUDE REGEX "/(simd|stat)/[^/]*_test\\.cpp$")
tensorvigil_add_suite(tensorvigil_tests_no_exceptions no_exceptions ${without_kernel_tests})
target_sources(tensorvigil_tests_no_exceptions PRIVATE io/config_json_test.cpp)
target_link_libraries(tensorvigil_tests_no_exceptions PRIVATE tensorvigil::json)
target_compile_options(tensorvigil_tests_no_exceptions PRIVATE -fno-exceptions -fno-rtti -O0)

# One compile command a file, or clang-tidy checks it three times.
set_target_properties(tensorvigil_tests_fast_math tensorvigil_tests_no_exceptions
  PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_subdirectory(build)
add_subdirectory(codegen)
add_subdirectory(faults)
add_subdirectory(misuse)
add_subdirectory(stress)
