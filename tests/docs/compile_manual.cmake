include_guard()

# tensorvigil_compile_manual(<context> <library>...) adds the object library manual_<context>, with
# the manual's C++ blocks that contexts/<context>.cpp.in places.
function(tensorvigil_compile_manual context)
  find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter)
  set(here "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
  set(unit "${PROJECT_BINARY_DIR}/manual/${context}.cpp")
  add_custom_target(write_manual_${context}
    COMMAND Python3::Interpreter -B "${here}/write_unit.py" ${context} "${unit}"
    BYPRODUCTS "${unit}"
    VERBATIM)
  add_library(manual_${context} OBJECT "${unit}")
  add_dependencies(manual_${context} write_manual_${context})
  target_link_libraries(manual_${context}
    PUBLIC tensorvigil::tensorvigil ${ARGN} PRIVATE tensorvigil_warnings)
  # A fragment makes a result, and leaves its use to the reader.
  set_source_files_properties("${unit}" PROPERTIES COMPILE_OPTIONS
    "-O0;-Wno-unused;-Wno-unused-parameter")
endfunction()
