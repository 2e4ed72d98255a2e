# These are slow, or want a sanitizer or privileges, so `.ci/sanitize` builds and runs them.

add_executable(thread_stress EXCLUDE_FROM_ALL threads_test.cpp)

add_executable(host_stress EXCLUDE_FROM_ALL)
tensorvigil_combine_tests(host_stress disk_test.cpp kill_test.cpp memory_test.cpp)
target_link_libraries(host_stress PRIVATE tensorvigil::json tensorvigil::stacktrace)

foreach(target IN ITEMS thread_stress host_stress)
  target_link_libraries(${target} PRIVATE tensorvigil_test_support Catch2::Catch2WithMain)
endforeach()
