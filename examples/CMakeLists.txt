add_library(digits_network STATIC digits/dataset.cpp digits/network.cpp)
target_include_directories(digits_network INTERFACE digits)
target_link_libraries(digits_network PUBLIC tensorvigil::xtensor PRIVATE tensorvigil_warnings)
add_executable(digits digits/main.cpp)
target_link_libraries(digits PRIVATE digits_network tensorvigil_warnings)

add_executable(quick_start quick_start.cpp)
add_executable(serving serving.cpp)
add_executable(own_policies own_policies.cpp)
foreach(example IN ITEMS quick_start serving own_policies)
  target_link_libraries(${example} PRIVATE tensorvigil::tensorvigil tensorvigil_warnings)
endforeach()

# One for each analysis. They run for a moment, so optimising them would only cost time.
set(analysis_examples attribution graph_analysis op_lint
  architecture_analysis training_advice attention_analysis behavior_analysis)
foreach(example IN LISTS analysis_examples)
  add_executable(${example} ${example}.cpp)
  target_compile_options(${example} PRIVATE -O0)
  target_link_libraries(${example} PRIVATE tensorvigil::tensorvigil tensorvigil_warnings)
endforeach()

set(digits_data "${CMAKE_CURRENT_SOURCE_DIR}/digits/digits.csv")
if(TENSORVIGIL_BUILD_COMMAND)
  set(output "${PROJECT_BINARY_DIR}/output")
  add_custom_target(run_demo
    COMMAND "${CMAKE_COMMAND}" -E rm -rf "${output}"
    COMMAND digits "${digits_data}" "${output}"
    COMMAND "${CMAKE_COMMAND}" -E echo ""
    COMMAND "${CMAKE_COMMAND}" -E echo "Run 2 left a trace, which the command turns into a page:"
    COMMAND tensorvigil_command report "${output}/buggy.jsonl" -o "${output}/report.html"
    USES_TERMINAL VERBATIM)
endif()

# Each example exits with 0 only if it found what it says that it finds.
if(TENSORVIGIL_BUILD_TESTS)
  add_test(NAME example.digits COMMAND digits "${digits_data}" output)
  add_test(NAME example.digits_cleanup COMMAND "${CMAKE_COMMAND}" -E rm -r output)
  set_tests_properties(example.digits PROPERTIES FIXTURES_REQUIRED digits_output)
  set_tests_properties(example.digits_cleanup PROPERTIES FIXTURES_CLEANUP digits_output)
  foreach(example IN ITEMS quick_start serving own_policies ${analysis_examples})
    add_test(NAME example.${example} COMMAND ${example})
  endforeach()
endif()
