# Python for the command's tests and benchmarks. Only a top-level build includes this file.

set(TENSORVIGIL_PYTHON "" CACHE FILEPATH
  "A Python that has the packages already; empty for a virtual environment under build/deps")

# tensorvigil_provide_python(<name> <requirement>...) adds the target <name>, which installs the
# requirements with pip, and sets the variable <name> to the interpreter that then has them.
function(tensorvigil_provide_python name)
  if(TENSORVIGIL_PYTHON)
    add_custom_target(${name})
    set(${name} "${TENSORVIGIL_PYTHON}" PARENT_SCOPE)
    return()
  endif()
  if(NOT TENSORVIGIL_FETCH_DEPENDENCIES)
    list(JOIN ARGN " " packages)
    message(FATAL_ERROR "Set TENSORVIGIL_PYTHON to a Python that has ${packages}, "
      "or set TENSORVIGIL_FETCH_DEPENDENCIES=ON.")
  endif()
  find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter)

  set(folder "${TENSORVIGIL_DEPS_DIR}/${name}")
  string(MD5 digest "${Python3_EXECUTABLE};${ARGN}")
  set(stamp "${folder}/.complete-${digest}") # Written last, and named after what was installed.
  add_custom_command(OUTPUT "${stamp}"
    COMMAND Python3::Interpreter -m venv --clear "${folder}"
    COMMAND "${folder}/bin/python" -m pip install --quiet --disable-pip-version-check ${ARGN}
    COMMAND "${CMAKE_COMMAND}" -E touch "${stamp}"
    COMMENT "Installing Python packages in ${folder}"
    VERBATIM)
  add_custom_target(${name} DEPENDS "${stamp}")
  set(${name} "${folder}/bin/python" PARENT_SCOPE)
endfunction()
