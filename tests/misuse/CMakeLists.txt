# Mistakes that must give one short compile error, which names the remedy.

if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  return()
endif()

set(includes "$<TARGET_PROPERTY:tensorvigil_test_support,INCLUDE_DIRECTORIES>")

# Compiles cases.cpp with the macro of the case's name, and any further flag.
function(tensorvigil_add_misuse name remedy)
  string(TOUPPER "${name}" macro)
  add_test(NAME misuse.${name} COMMAND "${CMAKE_COMMAND}"
    "-DCOMPILER=${CMAKE_CXX_COMPILER}" "-DINCLUDE_DIRS=${includes}"
    "-DMISTAKE=${macro}" "-DREMEDY=${remedy}" "-DFLAGS=${ARGN}"
    -P "${CMAKE_CURRENT_SOURCE_DIR}/check.cmake")
endfunction()

tensorvigil_add_misuse(none "")

tensorvigil_add_misuse(action_as_detector "Write tv::on<detector, action>")
tensorvigil_add_misuse(action_alone "Write tv::on<detector, action>")
tensorvigil_add_misuse(collector_as_action "list collectors outside it")
tensorvigil_add_misuse(collector_as_detector "tv::when outside tv::on")
tensorvigil_add_misuse(not_a_policy "static constexpr auto kind")
tensorvigil_add_misuse(faulty_dependency "static constexpr auto kind")
tensorvigil_add_misuse(no_backend "Begin with tv::backend::raw")
tensorvigil_add_misuse(two_threading_policies "Remove the others")

tensorvigil_add_misuse(detector_handler "void on_tensor(const tv::tensor_event&, tv::reporter&)")
tensorvigil_add_misuse(collector_handler "void on_tensor(const tv::tensor_event&)")
tensorvigil_add_misuse(action_handler "void on_finding(const tv::finding&, tv::incident&)")
tensorvigil_add_misuse(missing_needs "static constexpr tv::need needs")

tensorvigil_add_misuse(settings_for_absent_policy "Add the policy, inside tv::when")
tensorvigil_add_misuse(settings_twice "Give one value")
tensorvigil_add_misuse(no_default_settings "Pass a value of it")
tensorvigil_add_misuse(sink_with_state "Capture it by reference")

tensorvigil_add_misuse(unreadable_tensor "Pass tv::view(pointer")
tensorvigil_add_misuse(unreadable_tensor_when_off "Pass tv::view(pointer")
tensorvigil_add_misuse(not_a_result "tv::analysis to_analysis() const")
tensorvigil_add_misuse(get_when_off "call find<F>()")
tensorvigil_add_misuse(throw_without_exceptions "Use tv::act::stop_execution" -fno-exceptions)
