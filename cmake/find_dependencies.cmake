# Finds dependencies that are already on the machine, and never downloads. The source tree and the
# installed package both use this file, so that they accept the same versions.

include("${CMAKE_CURRENT_LIST_DIR}/dependency_table.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/stacktrace_backend.cmake")

# Sets <out> to the target that provides <name>, or to "" if there is none yet.
function(tensorvigil_dependency_target name out)
  tensorvigil_describe(${name})
  foreach(target IN LISTS dep_targets)
    if(TARGET ${target})
      set(${out} ${target} PARENT_SCOPE)
      return()
    endif()
  endforeach()
  set(${out} "" PARENT_SCOPE)
endfunction()

# Sets <out> to the version that <name>'s headers under <directory> declare, or to "".
function(_tensorvigil_header_version name directory out)
  set(version "")
  if(name STREQUAL "Boost" AND EXISTS "${directory}/boost/version.hpp")
    file(STRINGS "${directory}/boost/version.hpp" line REGEX "^#define BOOST_LIB_VERSION ")
    string(REGEX REPLACE ".*\"([0-9]+)_([0-9]+).*" "\\1.\\2" version "${line}")
  endif()
  set(headers ${name}/config/${name}_config.hpp ${name}/core/${name}_config.hpp
    ${name}/${name}_config.hpp)
  if(name STREQUAL "nlohmann_json")
    set(headers nlohmann/json.hpp nlohmann/detail/abi_macros.hpp) # As one header, or as many.
  endif()
  foreach(header IN LISTS headers)
    if(EXISTS "${directory}/${header}")
      file(STRINGS "${directory}/${header}" lines
        REGEX "^#define [A-Z_]+_VERSION_(MAJOR|MINOR|PATCH) ")
      string(REGEX MATCHALL "[0-9]+" numbers "${lines}")
      if(lines)
        list(JOIN numbers . version)
      endif()
    endif()
  endforeach()
  set(${out} "${version}" PARENT_SCOPE)
endfunction()

# A target that someone else made has passed no version check of ours, so read its headers.
function(_tensorvigil_target_version name target out)
  get_property(directories TARGET ${target} PROPERTY INTERFACE_INCLUDE_DIRECTORIES)
  foreach(directory IN LISTS directories)
    string(REGEX REPLACE "^\\$<BUILD_INTERFACE:(.*)>$" "\\1" directory "${directory}")
    _tensorvigil_header_version(${name} "${directory}" version)
    if(version)
      set(${out} "${version}" PARENT_SCOPE)
      return()
    endif()
  endforeach()
  set(${out} "" PARENT_SCOPE)
endfunction()

function(_tensorvigil_validate_boost result directory)
  tensorvigil_describe(Boost)
  _tensorvigil_header_version(Boost "${directory}" version)
  if(version AND version VERSION_LESS dep_minimum)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

# Header-only installs of Boost, conda-forge's among them, carry no CMake package.
function(_tensorvigil_find_hana_headers)
  find_path(TENSORVIGIL_HANA_INCLUDE_DIR boost/hana/tuple.hpp
    HINTS ${Boost_INCLUDE_DIR} ${Boost_ROOT} ${BOOST_ROOT} ENV Boost_ROOT ENV BOOST_ROOT
    PATH_SUFFIXES include
    VALIDATOR _tensorvigil_validate_boost
    DOC "The directory that holds boost/hana/")
  mark_as_advanced(TENSORVIGIL_HANA_INCLUDE_DIR)
  if(EXISTS "${TENSORVIGIL_HANA_INCLUDE_DIR}/boost/hana")
    add_library(tensorvigil::hana_headers INTERFACE IMPORTED)
    target_include_directories(tensorvigil::hana_headers INTERFACE
      "${TENSORVIGIL_HANA_INCLUDE_DIR}")
  endif()
endfunction()

# Boost's packages offer Stacktrace only compiled. The headers beside Hana's come first, so that two
# versions of Boost are not mixed.
function(_tensorvigil_find_stacktrace_headers)
  tensorvigil_dependency_target(Boost hana)
  set(directories "")
  if(hana)
    get_property(directories TARGET ${hana} PROPERTY INTERFACE_INCLUDE_DIRECTORIES)
    list(TRANSFORM directories REPLACE "^\\$<BUILD_INTERFACE:(.*)>$" "\\1")
  endif()
  find_path(tensorvigil_stacktrace_dir boost/stacktrace.hpp PATHS ${directories}
    NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH NO_CACHE)
  find_path(tensorvigil_stacktrace_dir boost/stacktrace.hpp
    PATH_SUFFIXES include VALIDATOR _tensorvigil_validate_boost NO_CACHE)
  if(tensorvigil_stacktrace_dir AND NOT TARGET tensorvigil::stacktrace_headers)
    add_library(tensorvigil::stacktrace_headers INTERFACE IMPORTED)
    target_include_directories(tensorvigil::stacktrace_headers INTERFACE
      "${tensorvigil_stacktrace_dir}")
  endif()
endfunction()

function(_tensorvigil_validate_dlpack result directory)
  file(STRINGS "${directory}/dlpack/dlpack.h" line REGEX "kDLFloat8_e4m3fn")
  if(NOT line) # That type came with version 1.1.
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

# The CMake package of DLPack 1.3 calls itself 0.6, so only the header tells the version.
function(_tensorvigil_find_dlpack_header)
  find_path(tensorvigil_dlpack_dir dlpack/dlpack.h
    PATH_SUFFIXES include VALIDATOR _tensorvigil_validate_dlpack NO_CACHE)
  if(tensorvigil_dlpack_dir AND NOT TARGET dlpack::dlpack)
    add_library(dlpack::dlpack INTERFACE IMPORTED)
    target_include_directories(dlpack::dlpack INTERFACE "${tensorvigil_dlpack_dir}")
  endif()
endfunction()

# Looks for <name> at its minimum version or newer. Sets <name>_too_old to the versions passed over.
function(tensorvigil_find name)
  if(name STREQUAL "boost_stacktrace")
    _tensorvigil_find_stacktrace_headers()
    return()
  elseif(name STREQUAL "dlpack")
    _tensorvigil_find_dlpack_header()
    return()
  endif()
  tensorvigil_describe(${name})
  set(CMAKE_REQUIRED_QUIET TRUE)
  get_property(cache_before DIRECTORY PROPERTY CACHE_VARIABLES)

  # Always ask for a version: a package that is loaded and then rejected leaves its targets behind.
  find_package(${name} ${dep_minimum} CONFIG QUIET)
  set(too_old "")
  set(considered ${${name}_CONSIDERED_VERSIONS})
  list(REMOVE_DUPLICATES considered)
  list(FILTER considered INCLUDE REGEX "^[0-9.]+$")
  foreach(version IN LISTS considered)
    if(version VERSION_LESS dep_minimum)
      list(APPEND too_old ${version})
    elseif(NOT ${name}_FOUND)
      # xsimd and Eigen answer only to a request for their own major version.
      find_package(${name} ${version} CONFIG QUIET)
    endif()
  endforeach()

  # xtensor's package looks for TBB and tries compiler flags. Keep only where our own were found.
  get_property(added DIRECTORY PROPERTY CACHE_VARIABLES)
  list(REMOVE_ITEM added ${cache_before})
  if(${name}_FOUND)
    list(REMOVE_ITEM added ${name}_DIR xtl_DIR)
  endif()
  foreach(entry IN LISTS added)
    unset(${entry} CACHE)
  endforeach()

  if(name STREQUAL "Boost" AND NOT Boost_FOUND)
    _tensorvigil_find_hana_headers()
  endif()
  set(${name}_too_old "${too_old}" PARENT_SCOPE)
  set(CMAKE_MODULE_PATH "${CMAKE_MODULE_PATH}" PARENT_SCOPE) # Catch2 adds its CTest module.
endfunction()

# Sets <out> to one indented line that says which <name> is needed.
function(tensorvigil_requirement name out)
  tensorvigil_describe(${name})
  list(JOIN dep_conda " " packages)
  set(line "  ${name} ${dep_minimum} or newer (conda-forge: ${packages})")
  if(${name}_too_old)
    list(JOIN ${name}_too_old ", " versions)
    string(APPEND line "; found ${versions}, which is too old")
  endif()
  set(${out} "${line}\n" PARENT_SCOPE)
endfunction()

# Sets <out> to the target behind tensorvigil::<name>, which in the source tree is an alias.
function(_tensorvigil_own_target name out)
  get_property(target TARGET tensorvigil::${name} PROPERTY ALIASED_TARGET)
  if(NOT target)
    set(target tensorvigil::${name})
  endif()
  set(${out} ${target} PARENT_SCOPE)
endfunction()

# Links tensorvigil's targets to their dependencies, preferring targets that already exist. Sets
# <problem_out> to a message, or to "", and tensorvigil_<component>_FOUND. A component's dependency
# may be absent unless the component is named after <problem_out>.
function(tensorvigil_link_dependencies problem_out)
  set(names xsimd Boost xtensor nlohmann_json boost_stacktrace miniz)
  set(owners tensorvigil tensorvigil xtensor json stacktrace zip)
  set(missing "")
  foreach(name owner IN ZIP_LISTS names owners)
    tensorvigil_describe(${name})
    tensorvigil_dependency_target(${name} target)
    if(target)
      _tensorvigil_target_version(${name} ${target} version)
      if(version AND version VERSION_LESS dep_minimum)
        set(${name}_too_old "${version} as the target '${target}'")
        set(target "")
      endif()
    elseif(missing AND name STREQUAL "xtensor")
      continue() # Its package would load the very xsimd that was just passed over.
    else()
      tensorvigil_find(${name})
      tensorvigil_dependency_target(${name} target)
    endif()

    set(tensorvigil_${owner}_FOUND FALSE PARENT_SCOPE)
    if(target)
      set(${name}_target ${target})
      set(tensorvigil_${owner}_FOUND TRUE PARENT_SCOPE)
    elseif(NOT owner STREQUAL "tensorvigil" AND NOT owner IN_LIST ARGN)
      # CMake reports this unknown target only to a project that links the component.
      set(${name}_target install::${name}_${dep_minimum}_or_newer_and_add_it_to_CMAKE_PREFIX_PATH)
    else()
      tensorvigil_requirement(${name} line)
      string(APPEND missing "${line}")
    endif()
  endforeach()

  find_package(Threads QUIET)
  if(NOT Threads_FOUND)
    string(APPEND missing "  the platform's thread library\n")
  endif()
  if(missing)
    string(CONCAT problem "tensorvigil needs:\n${missing}"
      "Install what is listed and add its prefix to CMAKE_PREFIX_PATH, or define its target "
      "before tensorvigil is added.")
    set(${problem_out} "${problem}" PARENT_SCOPE)
    return()
  endif()

  # BUILD_INTERFACE keeps these names out of the installed package, which finds its own.
  foreach(name owner IN ZIP_LISTS names owners)
    _tensorvigil_own_target(${owner} own)
    target_link_libraries(${own} INTERFACE $<BUILD_INTERFACE:${${name}_target}>)
  endforeach()
  _tensorvigil_own_target(tensorvigil own)
  target_link_libraries(${own} INTERFACE $<BUILD_INTERFACE:Threads::Threads>)
  # A project's own Boost::stacktrace has chosen its backend.
  if(boost_stacktrace_target STREQUAL "tensorvigil::stacktrace_headers")
    _tensorvigil_own_target(stacktrace own)
    tensorvigil_choose_stacktrace_backend(${own})
  endif()
  set(${problem_out} "" PARENT_SCOPE)
endfunction()
