set(TENSORVIGIL_FASHION_MNIST /usr/share/datasets/fashion-mnist
  CACHE PATH "The folder of Fashion-MNIST's .gz files")
set(fashion "${PROJECT_BINARY_DIR}/fashion-mnist")
file(MAKE_DIRECTORY "${fashion}")
foreach(file IN ITEMS t10k-images-idx3-ubyte t10k-labels-idx1-ubyte)
  execute_process(COMMAND gzip --decompress INPUT_FILE "${TENSORVIGIL_FASHION_MNIST}/${file}.gz"
    OUTPUT_FILE "${fashion}/${file}" RESULT_VARIABLE status)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "The LibTorch tests need ${TENSORVIGIL_FASHION_MNIST}/${file}.gz. Install "
      "Debian's dataset-fashion-mnist, or set TENSORVIGIL_FASHION_MNIST.")
  endif()
endforeach()

tensorvigil_add_engine_example(libtorch_check libtorch examples/engines/libtorch_check.cpp)
tensorvigil_add_engine_example(libtorch_server libtorch examples/engines/libtorch_server.cpp)
tensorvigil_add_engine_benchmark(libtorch_benchmark libtorch benchmarks/engines/libtorch.cpp)
# Built only on request: see docs/training_advice.md.
tensorvigil_add_engine_example(libtorch_advice libtorch benchmarks/engines/libtorch_advice.cpp)
set_target_properties(libtorch_advice PROPERTIES EXCLUDE_FROM_ALL ON)
target_compile_options(libtorch_advice PRIVATE -O0)
add_test(NAME libtorch.server COMMAND libtorch_server)

file(GLOB sources CONFIGURE_DEPENDS tests/backend/libtorch/*.cpp)
tensorvigil_add_engine_suite(libtorch_tests libtorch ${sources} tests/backend/laws.cpp)
target_compile_definitions(libtorch_tests
  PRIVATE FASHION_MNIST="${fashion}" LIBTORCH_CHECK="$<TARGET_FILE:libtorch_check>")
add_dependencies(libtorch_tests libtorch_check)

# Their time is spent in LibTorch, and optimising them would take longer than they run.
foreach(target IN ITEMS libtorch_tests libtorch_check libtorch_server)
  target_compile_options(${target} PRIVATE -O0)
endforeach()

include(tests/docs/compile_manual.cmake)
tensorvigil_compile_manual(libtorch engine::libtorch)
