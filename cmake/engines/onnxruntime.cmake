tensorvigil_fetch_model(minilm Xenova/all-MiniLM-L6-v2 FILES onnx/model.onnx)
set(model "${minilm}/onnx/model.onnx")

tensorvigil_add_engine_example(check_onnx onnxruntime examples/engines/onnxruntime.cpp)
target_link_libraries(check_onnx PRIVATE tensorvigil::zip)

file(GLOB sources CONFIGURE_DEPENDS tests/backend/onnxruntime/*.cpp)
tensorvigil_add_engine_suite(onnxruntime_tests onnxruntime ${sources} tests/backend/laws.cpp)
target_compile_options(onnxruntime_tests PRIVATE -O0)
target_compile_definitions(onnxruntime_tests PRIVATE
  "TENSORVIGIL_MINILM=\"${model}\"" "TENSORVIGIL_EXAMPLE=\"$<TARGET_FILE:check_onnx>\"")
add_dependencies(onnxruntime_tests check_onnx)

tensorvigil_add_engine_benchmark(onnxruntime_benchmark onnxruntime
  benchmarks/engines/onnxruntime.cpp ARGS "${model}")

include(tests/docs/compile_manual.cmake)
tensorvigil_compile_manual(onnxruntime engine::onnxruntime)
