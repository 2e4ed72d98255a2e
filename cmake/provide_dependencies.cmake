# Gets the dependencies of tensorvigil's own programs: from the machine, else from conda-forge, else
# from upstream. Only a top-level build includes this file.

include(FetchContent)
include("${CMAKE_CURRENT_LIST_DIR}/find_dependencies.cmake")

set(tensorvigil_builds_programs TRUE) # They may need later versions than the library does.

option(TENSORVIGIL_FETCH_DEPENDENCIES "Download the dependencies that are not installed" ON)
set(TENSORVIGIL_DEPS_DIR "${PROJECT_SOURCE_DIR}/build/deps"
  CACHE PATH "Where downloaded dependencies are kept")

# The version that was passed over may share an include directory with a package that was found, and
# must not win the compiler's search.
function(_tensorvigil_search_first target)
  include_directories(BEFORE SYSTEM $<TARGET_PROPERTY:${target},INTERFACE_INCLUDE_DIRECTORIES>)
endfunction()

# Installs the named conda-forge packages in <prefix>, once. Sets conda_failure to why not, or "".
function(tensorvigil_conda_install prefix)
  set(conda_failure "" PARENT_SCOPE)
  set(stamp "${prefix}/.complete") # Written last: a prefix without it was interrupted.
  if(NOT EXISTS "${stamp}") # Another preset may be installing it, or using the same package cache.
    file(LOCK "${TENSORVIGIL_DEPS_DIR}/conda.lock" GUARD FUNCTION)
  endif()
  if(EXISTS "${stamp}")
    return()
  endif()
  find_program(client NAMES micromamba mamba conda PATHS ENV PATH NO_DEFAULT_PATH NO_CACHE)
  if(NOT client)
    set(conda_failure "no micromamba, mamba or conda on the PATH" PARENT_SCOPE)
    return()
  endif()
  list(JOIN ARGN " " packages)
  message(STATUS "Installing ${packages} from conda-forge")
  file(REMOVE_RECURSE "${prefix}")
  execute_process(
    COMMAND "${client}" create --yes --quiet --prefix "${prefix}"
            --override-channels --channel conda-forge ${ARGN}
    OUTPUT_FILE "${prefix}.log"
    ERROR_FILE "${prefix}.log"
    TIMEOUT 900
    RESULT_VARIABLE status)
  if(NOT status EQUAL 0 OR NOT IS_DIRECTORY "${prefix}")
    set(conda_failure "${client} failed, see ${prefix}.log" PARENT_SCOPE)
    return()
  endif()
  file(TOUCH "${stamp}")
endfunction()

# Each dependency has a prefix of its own, so that a preset installs only what it needs and one
# package's include directory never hides another version of a second package.
function(_tensorvigil_from_conda name)
  tensorvigil_describe(${name})
  set(prefix "${TENSORVIGIL_DEPS_DIR}/${name}-${dep_pin}")
  tensorvigil_conda_install("${prefix}" ${dep_conda})
  if(conda_failure)
    return(PROPAGATE conda_failure)
  endif()

  list(PREPEND CMAKE_PREFIX_PATH "${prefix}" "${prefix}/Library")
  tensorvigil_find(${name})
  set(CMAKE_MODULE_PATH "${CMAKE_MODULE_PATH}" PARENT_SCOPE)
  # Forget the place, so that every configure checks the stamp and follows a changed pin.
  unset(${name}_DIR CACHE)
  if(name STREQUAL "Boost")
    unset(TENSORVIGIL_HANA_INCLUDE_DIR CACHE)
  elseif(name STREQUAL "xtensor")
    unset(xtl_DIR CACHE)
  endif()

  tensorvigil_dependency_target(${name} target)
  if(NOT target)
    set(conda_failure "${prefix} is unusable, delete it" PARENT_SCOPE)
    return()
  endif()
  if(dep_headers)
    _tensorvigil_search_first(${target})
  endif()
endfunction()

# A library from conda-forge needs the C++ runtime that is installed beside it.
function(tensorvigil_use_runtime_beside target)
  get_target_property(imported ${target} IMPORTED)
  get_target_property(type ${target} TYPE)
  if(imported AND type MATCHES "^(SHARED|STATIC)_LIBRARY$")
    get_target_property(library ${target} LOCATION)
    cmake_path(GET library PARENT_PATH folder)
    if(EXISTS "${folder}/libstdc++.so.6" AND NOT folder IN_LIST CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES)
      target_link_directories(${target} INTERFACE "${folder}")
    endif()
  endif()
endfunction()

function(_tensorvigil_from_upstream name local_sources)
  tensorvigil_describe(${name})
  set(archive "${TENSORVIGIL_DEPS_DIR}/${name}-${dep_pin}.tar.gz")
  if(NOT local_sources AND NOT EXISTS "${archive}")
    if(FETCHCONTENT_FULLY_DISCONNECTED)
      set(upstream_failure "FETCHCONTENT_FULLY_DISCONNECTED is set" PARENT_SCOPE)
      return()
    endif()
    # FetchContent's own download cannot fail without ending the configure step in a long trace.
    message(STATUS "Downloading ${dep_archive}")
    file(DOWNLOAD "${dep_archive}" "${archive}.part"
      TLS_VERIFY ON INACTIVITY_TIMEOUT 30 TIMEOUT 600 STATUS status)
    list(POP_FRONT status code)
    if(NOT code EQUAL 0)
      file(REMOVE "${archive}.part")
      set(upstream_failure "${dep_archive}: ${status}" PARENT_SCOPE)
      return()
    endif()
    file(RENAME "${archive}.part" "${archive}")
  endif()

  if(dep_headers)
    # Only the headers are wanted: a SOURCE_SUBDIR that does not exist skips upstream's build.
    FetchContent_Declare(${name} URL "${archive}" SOURCE_SUBDIR headers-only)
  else()
    FetchContent_Declare(${name} URL "${archive}")
  endif()
  set(BENCHMARK_ENABLE_INSTALL OFF)
  set(BENCHMARK_ENABLE_TESTING OFF)
  set(BENCHMARK_ENABLE_WERROR OFF)
  FetchContent_MakeAvailable(${name})
  FetchContent_GetProperties(${name} SOURCE_DIR sources)

  if(dep_headers)
    list(GET dep_targets 0 target)
    add_library(${target} INTERFACE IMPORTED)
    target_include_directories(${target} INTERFACE "${sources}/${dep_headers}")
    _tensorvigil_search_first(${target})
  else()
    # FetchContent_Declare(... SYSTEM) would do this, but CMake 3.25.1 reads it as a second URL.
    set_target_properties(${name} PROPERTIES SYSTEM ON)
  endif()
  if(name STREQUAL "xtensor")
    tensorvigil_provide(xtl)
    target_link_libraries(xtensor INTERFACE xtl)
  elseif(name STREQUAL "Catch2")
    set(CMAKE_MODULE_PATH ${CMAKE_MODULE_PATH} "${sources}/extras" PARENT_SCOPE)
  endif()
endfunction()

# Makes the target of every named dependency, or stops with one message that lists all that are
# missing and why each source failed.
function(tensorvigil_provide)
  set(missing "")
  foreach(name IN LISTS ARGN)
    set(conda_failure "")
    set(upstream_failure "")
    string(TOUPPER ${name} upper_name)
    if(FETCHCONTENT_SOURCE_DIR_${upper_name})
      _tensorvigil_from_upstream(${name} TRUE)
      continue()
    endif()

    tensorvigil_find(${name})
    tensorvigil_dependency_target(${name} target)
    if(NOT target AND TENSORVIGIL_FETCH_DEPENDENCIES)
      # Presets share the directory and may be configured at the same time.
      file(LOCK "${TENSORVIGIL_DEPS_DIR}/${name}.lock")
      _tensorvigil_from_conda(${name})
      if(conda_failure)
        _tensorvigil_from_upstream(${name} FALSE)
      endif()
      file(LOCK "${TENSORVIGIL_DEPS_DIR}/${name}.lock" RELEASE)
      tensorvigil_dependency_target(${name} target)
    endif()

    if(target)
      tensorvigil_use_runtime_beside(${target})
    else()
      tensorvigil_requirement(${name} line)
      string(APPEND missing "${line}")
      if(TENSORVIGIL_FETCH_DEPENDENCIES)
        string(APPEND missing "    conda-forge: ${conda_failure}\n")
        string(APPEND missing "    upstream: ${upstream_failure}\n")
      endif()
    endif()
  endforeach()

  if(missing)
    if(TENSORVIGIL_FETCH_DEPENDENCIES)
      set(alternative "put micromamba, mamba or conda on the PATH")
    else()
      set(alternative "set TENSORVIGIL_FETCH_DEPENDENCIES=ON")
    endif()
    message(FATAL_ERROR "This build of tensorvigil needs:\n${missing}"
      "Install what is listed and add its prefix to the CMAKE_PREFIX_PATH environment variable, "
      "or ${alternative}. Then run the same command again.")
  endif()
  set(CMAKE_MODULE_PATH "${CMAKE_MODULE_PATH}" PARENT_SCOPE)
endfunction()
