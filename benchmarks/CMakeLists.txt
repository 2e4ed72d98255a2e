# The peers and the plain read get the best flags for this machine. tensorvigil gets none.
add_library(benchmark_peers STATIC peers.cpp)
target_compile_options(benchmark_peers PRIVATE -march=native)
# GCC 12 warns of the undefined registers in its own AVX-512 header.
set_source_files_properties(peers.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized>;$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>")
target_link_libraries(benchmark_peers PRIVATE tensorvigil::xtensor Eigen3::Eigen tensorvigil_warnings)

add_executable(scan_benchmark scan.cpp ratio_reporter.cpp)
target_link_libraries(scan_benchmark
  PRIVATE benchmark_peers tensorvigil::tensorvigil benchmark::benchmark tensorvigil_warnings)

add_executable(probe_benchmark probe.cpp)
target_link_libraries(probe_benchmark PRIVATE tensorvigil::tensorvigil tensorvigil_warnings)

add_executable(memory_benchmark memory.cpp)
target_link_libraries(memory_benchmark PRIVATE tensorvigil::tensorvigil tensorvigil_warnings)

find_package(Threads REQUIRED)
add_executable(sharing_benchmark sharing.cpp)
target_link_libraries(sharing_benchmark
  PRIVATE tensorvigil::tensorvigil Eigen3::Eigen Threads::Threads tensorvigil_warnings)

add_executable(energy_benchmark energy.cpp)
target_link_libraries(energy_benchmark PRIVATE tensorvigil::tensorvigil tensorvigil_warnings)

add_executable(ranks_benchmark ranks.cpp)
target_include_directories(ranks_benchmark PRIVATE "${PROJECT_SOURCE_DIR}/tests")
target_link_libraries(ranks_benchmark
  PRIVATE tensorvigil::tensorvigil Threads::Threads tensorvigil_warnings)

add_executable(kernel_profile_benchmark kernel_profile.cpp)
target_link_libraries(kernel_profile_benchmark
  PRIVATE tensorvigil::tensorvigil Threads::Threads tensorvigil_warnings)

# For attribution_agreement.py.
add_library(attribution_bridge MODULE EXCLUDE_FROM_ALL attribution_bridge.cpp)
target_link_libraries(attribution_bridge PRIVATE tensorvigil::tensorvigil tensorvigil_warnings)
set_target_properties(attribution_bridge PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

add_executable(make_trace make_trace.cpp)
target_link_libraries(make_trace PRIVATE tensorvigil::tensorvigil tensorvigil_warnings)

tensorvigil_provide_python(bench_python numpy==2.4.6)
add_custom_target(run_command_benchmarks
  COMMAND "${bench_python}" "${CMAKE_CURRENT_SOURCE_DIR}/inspect_speed.py"
    $<TARGET_FILE:tensorvigil_command>
  COMMAND "${bench_python}" "${CMAKE_CURRENT_SOURCE_DIR}/summary_speed.py"
    $<TARGET_FILE:tensorvigil_command> $<TARGET_FILE:make_trace>
  DEPENDS bench_python
  USES_TERMINAL VERBATIM)

# Never linked: the benchmark is how long these take to compile.
add_library(compile_benchmark OBJECT compile/xsimd_only.cpp compile/step.cpp)
target_compile_options(compile_benchmark PRIVATE -O0)
target_link_libraries(compile_benchmark PRIVATE tensorvigil::tensorvigil tensorvigil_warnings)
target_compile_options(probe_benchmark PRIVATE -O2)

set(measure_compiling "${CMAKE_COMMAND}" "-DCOMPILER=${CMAKE_CXX_COMPILER}"
  "-DINCLUDES=$<JOIN:$<TARGET_PROPERTY:compile_benchmark,INCLUDE_DIRECTORIES>,|>"
  -P "${CMAKE_CURRENT_SOURCE_DIR}/compile/measure.cmake")
add_custom_target(run_compile_benchmark COMMAND ${measure_compiling} USES_TERMINAL VERBATIM)

add_custom_target(run_benchmarks
  COMMAND scan_benchmark
  COMMAND probe_benchmark
  COMMAND memory_benchmark
  COMMAND sharing_benchmark
  COMMAND kernel_profile_benchmark
  COMMAND ranks_benchmark
  COMMAND energy_benchmark
  COMMAND ${measure_compiling}
  USES_TERMINAL VERBATIM)
add_dependencies(run_benchmarks run_command_benchmarks)
