set(digits_folder "${PROJECT_SOURCE_DIR}/examples/digits")

# The networks are optimised in every build type, or they would train for minutes. The pipeline,
# in watch.cpp, keeps the build type's flags.
file(GLOB training_sources CONFIGURE_DEPENDS engine/*.cpp scenarios/*.cpp)
add_library(fault_scenarios OBJECT ${training_sources} "${digits_folder}/dataset.cpp")
tensorvigil_combine_folders(fault_scenarios ${training_sources})
target_include_directories(fault_scenarios PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}" "${digits_folder}")
target_compile_options(fault_scenarios PRIVATE $<$<CXX_COMPILER_ID:GNU,Clang,AppleClang>:-O2>)
target_link_libraries(fault_scenarios PUBLIC tensorvigil::xtensor tensorvigil_warnings)

add_executable(fault_suite main.cpp watch.cpp)
target_compile_definitions(fault_suite PRIVATE FAULT_SUITE_DIGITS="${digits_folder}/digits.csv")
target_link_libraries(fault_suite PRIVATE fault_scenarios)

add_test(NAME faults.one_seed COMMAND fault_suite --seeds 1 --replay 100)
add_custom_target(run_fault_suite COMMAND fault_suite --seeds 5 USES_TERMINAL VERBATIM)
