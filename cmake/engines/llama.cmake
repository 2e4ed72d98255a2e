# ggml and llama.cpp, on SmolLM2-135M-Instruct.

set(tests "${PROJECT_SOURCE_DIR}/tests/backend/llama")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${tests}/requirements.txt")
file(STRINGS "${tests}/requirements.txt" requirements REGEX "^[^#]")
tensorvigil_provide_python(llama_python ${requirements})

tensorvigil_fetch_model(checkpoint HuggingFaceTB/SmolLM2-135M-Instruct
  FILES config.json tokenizer.json model.safetensors)
set(converter "${PROJECT_SOURCE_DIR}/tools/convert_to_gguf.py")
set(model "${PROJECT_BINARY_DIR}/smollm2-135m-instruct-q8_0.gguf")
add_custom_command(OUTPUT "${model}"
  COMMAND "${llama_python}" "${converter}" "${checkpoint}" "${model}"
  DEPENDS llama_python "${converter}" "${checkpoint}/model.safetensors"
  COMMENT "Converting SmolLM2 to GGUF"
  VERBATIM)
add_custom_target(llama_model ALL DEPENDS "${model}")

# Mesa's software Vulkan driver gives ggml a device, and memory that is not the host's.
set(TENSORVIGIL_VULKAN_DRIVER "" CACHE FILEPATH
  "The manifest (*_icd*.json) of a Vulkan driver; empty for lavapipe from conda-forge")
set(vulkan_driver "${TENSORVIGIL_VULKAN_DRIVER}")
if(NOT vulkan_driver)
  set(lavapipe_pin 26.2.3)
  set(lavapipe "${TENSORVIGIL_DEPS_DIR}/lavapipe-${lavapipe_pin}")
  set(conda_failure "TENSORVIGIL_FETCH_DEPENDENCIES is off")
  if(TENSORVIGIL_FETCH_DEPENDENCIES)
    tensorvigil_conda_install("${lavapipe}" mesa-lavapipe=${lavapipe_pin})
  endif()
  file(GLOB vulkan_driver "${lavapipe}/share/vulkan/icd.d/*.json")
  if(NOT vulkan_driver)
    message(FATAL_ERROR "The tests of llama.cpp need a Vulkan driver (mesa-lavapipe):\n"
      "  ${conda_failure}\nSet TENSORVIGIL_VULKAN_DRIVER to the manifest of one.")
  endif()
endif()

file(GLOB sources CONFIGURE_DEPENDS "${tests}/*.cpp")
tensorvigil_add_engine_suite(llama_tests llama ${sources} tests/backend/laws.cpp)
target_compile_options(llama_tests PRIVATE -O0) # The time goes to the engine either way.
target_compile_definitions(llama_tests
  PRIVATE "TENSORVIGIL_GGUF_MODEL=\"${model}\"" "TENSORVIGIL_VULKAN_DRIVER=\"${vulkan_driver}\"")
add_dependencies(llama_tests llama_model)

tensorvigil_add_engine_example(llama_check llama examples/engines/llama_check.cpp)
tensorvigil_add_engine_benchmark(llama_benchmark llama benchmarks/engines/llama.cpp ARGS "${model}")
add_dependencies(llama_benchmark llama_model)

# The command gets ggml, but is built only on request. The tests build its `inspect` and `diff`.
if(NOT TENSORVIGIL_COMMAND_GGML)
  tensorvigil_command_use_ggml(tensorvigil_command "${llama_prefix}")
endif()
file(GLOB sources CONFIGURE_DEPENDS tools/inspect/*.cpp tools/diff/*.cpp)
list(FILTER sources EXCLUDE REGEX "/architecture[^/]*$")
add_executable(llama_command "${tests}/command/main.cpp" tools/console.cpp ${sources})
target_include_directories(llama_command PRIVATE tools)
target_compile_options(llama_command PRIVATE -O0)
set_source_files_properties(tools/inspect/measure.cpp PROPERTIES COMPILE_OPTIONS -O2)
find_package(Threads REQUIRED)
target_link_libraries(llama_command PRIVATE tensorvigil::zip Threads::Threads tensorvigil_warnings)
tensorvigil_command_use_ggml(llama_command "${llama_prefix}")

foreach(name IN ITEMS inspect_gguf example porting)
  add_test(NAME llama.${name}
    COMMAND "${llama_python}" -B -m pytest -q -p no:cacheprovider "${tests}/test_${name}.py")
  set_property(TEST llama.${name} PROPERTY ENVIRONMENT
    "TENSORVIGIL_COMMAND=$<TARGET_FILE:llama_command>"
    "TENSORVIGIL_LLAMA_CHECK=$<TARGET_FILE:llama_check>"
    "TENSORVIGIL_GGUF_MODEL=${model}"
    "TENSORVIGIL_CHECKPOINT=${checkpoint}"
    "PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/tools")
endforeach()

include(tests/docs/compile_manual.cmake)
tensorvigil_compile_manual(llama engine::llama)
