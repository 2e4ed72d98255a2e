# What every Catch2 program shares.

include(Catch)

# The oracle is built once, with plain flags, so that -ffast-math cannot bend the reference too.
file(GLOB support_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/tests/support/*.cpp")
add_library(tensorvigil_test_support STATIC ${support_sources})
target_include_directories(tensorvigil_test_support PUBLIC "${PROJECT_SOURCE_DIR}/tests")
target_compile_options(tensorvigil_test_support PUBLIC -UNDEBUG)
target_link_libraries(tensorvigil_test_support PUBLIC tensorvigil::tensorvigil tensorvigil_warnings)

# A Catch2 program whose test cases CTest lists under <prefix>.
function(tensorvigil_add_suite target prefix)
  add_executable(${target})
  tensorvigil_combine_tests(${target} ${ARGN})
  target_link_libraries(${target} PRIVATE tensorvigil_test_support Catch2::Catch2WithMain)
  catch_discover_tests(${target} TEST_PREFIX "${prefix}." DISCOVERY_MODE PRE_TEST)
endfunction()
