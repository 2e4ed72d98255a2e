# The programs that nvcc compiles. They build without a GPU, and CTest then lists them as skipped.

block(PROPAGATE CMAKE_CUDA_COMPILER)
  set(pin 13.0.88)
  find_program(nvcc nvcc NO_CACHE)
  if(NOT nvcc AND NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
    set(prefix "${TENSORVIGIL_DEPS_DIR}/nvcc-${pin}")
    set(conda_failure "TENSORVIGIL_FETCH_DEPENDENCIES is off")
    if(TENSORVIGIL_FETCH_DEPENDENCIES)
      tensorvigil_conda_install("${prefix}" cuda-nvcc-impl=${pin})
    endif()
    if(conda_failure)
      message(FATAL_ERROR "This build of tensorvigil needs:\n"
        "  nvcc (conda-forge: cuda-nvcc-impl=${pin})\n    conda-forge: ${conda_failure}\n"
        "Install the CUDA toolkit, and put nvcc on the PATH.")
    endif()
    set(CMAKE_CUDA_COMPILER "${prefix}/bin/nvcc")
  endif()
endblock()
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 75) # With its PTX, which the driver compiles for any later card.
endif()
enable_language(CUDA)
if(NOT CMAKE_CUDA20_STANDARD_COMPILE_OPTION) # CMake 3.25.1 does not know that nvcc has C++20.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()

add_library(cuda_host STATIC "${PROJECT_SOURCE_DIR}/tests/backend/cuda/host.cpp")
target_link_libraries(cuda_host PUBLIC tensorvigil_test_support)
target_compile_options(cuda_host
  PRIVATE -O0
  INTERFACE "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra>")
if(TENSORVIGIL_WERROR OR "$ENV{TENSORVIGIL_WERROR}")
  target_compile_options(cuda_host INTERFACE "$<$<COMPILE_LANGUAGE:CUDA>:--Werror=all-warnings>")
endif()

block()
  set(source "${PROJECT_SOURCE_DIR}/tests/backend/cuda/device_test.cpp")
  set_source_files_properties("${source}" PROPERTIES LANGUAGE CUDA)
  add_executable(cuda_tests "${source}")
endblock()
target_link_libraries(cuda_tests PRIVATE cuda_host Catch2::Catch2WithMain)
catch_discover_tests(cuda_tests TEST_PREFIX cuda. DISCOVERY_MODE PRE_TEST
  PROPERTIES SKIP_RETURN_CODE 4 RUN_SERIAL ON)

add_executable(cuda_benchmark "${PROJECT_SOURCE_DIR}/benchmarks/cuda.cu")
target_link_libraries(cuda_benchmark PRIVATE cuda_host)
target_compile_options(cuda_benchmark PRIVATE -O1)
add_test(NAME cuda.benchmark COMMAND cuda_benchmark)
set_tests_properties(cuda.benchmark PROPERTIES SKIP_RETURN_CODE 4 RUN_SERIAL ON)
