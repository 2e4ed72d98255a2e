# .ci/fuzz builds these with Clang, and with the sanitizers' flags for the whole project.

function(tensorvigil_fuzz_program target)
  target_sources(${target} PRIVATE main.cpp)
  target_include_directories(${target} PRIVATE .. "${PROJECT_SOURCE_DIR}/tools")
  target_link_libraries(${target} PRIVATE tensorvigil::zip tensorvigil_warnings)
endfunction()

# Gives clang-tidy one compile command, which takes in every target.
add_library(fuzz_targets OBJECT)
tensorvigil_fuzz_program(fuzz_targets)

foreach(name IN ITEMS numpy checkpoint onnx typed_text documents candle_graph trace command)
  add_executable(fuzz_${name})
  tensorvigil_fuzz_program(fuzz_${name})
  target_compile_definitions(fuzz_${name} PRIVATE FUZZ_TARGET=${name})
  target_compile_options(fuzz_${name} PRIVATE "-include${CMAKE_CURRENT_SOURCE_DIR}/${name}.hpp")
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  set_target_properties(fuzz_${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endforeach()

add_dependencies(fuzz_command tensorvigil_command)
target_link_libraries(fuzz_command
  PRIVATE "$<FILTER:$<TARGET_OBJECTS:tensorvigil_command>,EXCLUDE,/main\\.cpp\\.o$>")
