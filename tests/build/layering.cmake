# Checks who includes whom:  cmake -DROOT=include/tensorvigil -P layering.cmake
cmake_minimum_required(VERSION 3.25)

# A layer includes itself and the rows above it. Layers that share a row stay apart.
set(rows
  os
  core
  probe.hpp
  config
  simd
  stat
  io
  collect
  "detect,act"
  pipeline
  analyze
  report
  backend
  tensorvigil.hpp)

set(layers_for_xsimd simd)
set(layers_for_Hana pipeline)
set(layers_for_xtensor backend)
set(layers_for_JSON io report)
set(header_for_Stacktrace act/capture_stack_trace.hpp)
set(header_for_miniz io/tensor_file/zip_archive.hpp)

# An engine is for its own backend: backend/NAME.hpp and backend/NAME/. llama.cpp is built on ggml.
set(engines LibTorch ggml llama.cpp ONNXRuntime Eigen DLPack mdspan CUDA MPI)
set(engine_headers
  "^(torch|ATen|c10)/" "^(ggml(-[a-z]+)?|gguf)\\.h$" "^llama(-cpp)?\\.h$" "^onnxruntime[_/]"
  "^(unsupported/)?Eigen/" "^dlpack/" "^(mdspan|mdspan/.*|experimental/mdspan)$"
  "^(cub/|cuda[_./])" "^mpi\\.h$")
set(backends libtorch "ggml|llama" llama onnxruntime "eigen|eigen_tensor" dlpack mdspan cuda mpi)
foreach(engine backend IN ZIP_LISTS engines backends)
  set(places_for_${engine} "^backend/(${backend})[./]")
endforeach()

# The standard library's headers have no extension. The others come with the compiler.
set(compiler_headers "^([a-z_]+|([a-z0-9]*intrin|arm_neon|cpuid|cxxabi)\\.h)$")
set(system_headers
  "^((sys|linux|mach)/.*|(direct|dlfcn|fcntl|io|process|pthread|sched|share|unistd|windows)\\.h)$")

set(rank 0)
foreach(row IN LISTS rows)
  math(EXPR rank "${rank} + 1")
  string(REPLACE "," ";" layers "${row}")
  foreach(layer IN LISTS layers)
    set(rank_of_${layer} ${rank})
  endforeach()
endforeach()

function(violation text)
  set_property(GLOBAL APPEND_STRING PROPERTY violations "  ${text}\n")
endfunction()

# Sets <out> to the third party that <included> comes from, or to "" for the platform.
function(library_of included out)
  foreach(engine pattern IN ZIP_LISTS engines engine_headers)
    if(included MATCHES "${pattern}")
      set(${out} ${engine} PARENT_SCOPE)
      return()
    endif()
  endforeach()
  if(included MATCHES "${compiler_headers}|${system_headers}")
    set(${out} "" PARENT_SCOPE)
  elseif(included MATCHES "^xsimd/")
    set(${out} xsimd PARENT_SCOPE)
  elseif(included MATCHES "^boost/hana[/.]")
    set(${out} Hana PARENT_SCOPE)
  elseif(included MATCHES "^boost/stacktrace[/.]")
    set(${out} Stacktrace PARENT_SCOPE)
  elseif(included MATCHES "^(xtensor|xtl)[/.]")
    set(${out} xtensor PARENT_SCOPE)
  elseif(included MATCHES "^nlohmann/")
    set(${out} JSON PARENT_SCOPE)
  elseif(included MATCHES "^miniz[/.]")
    set(${out} miniz PARENT_SCOPE)
  else()
    set(${out} "${included}" PARENT_SCOPE)
  endif()
endfunction()

# Checks one header's own includes. Sets ours_<header> and libraries_<header>.
function(check_header header)
  string(REGEX MATCH "^[^/]+" layer "${header}")
  if(NOT rank_of_${layer})
    violation("${header} belongs to no layer")
    return()
  endif()
  cmake_path(GET header PARENT_PATH folder)
  set(ours "")
  set(libraries "")
  file(STRINGS "${ROOT}/${header}" lines REGEX "^[ \t]*#[ \t]*include")
  string(REGEX MATCHALL "include[ \t]*[<\"][^>\"]+" directives "${lines}")
  foreach(directive IN LISTS directives)
    string(REGEX REPLACE "^include[ \t]*." "" included "${directive}")
    if(directive MATCHES "\"" AND EXISTS "${ROOT}/${folder}/${included}")
      cmake_path(SET included NORMALIZE "tensorvigil/${folder}/${included}")
    endif()

    library_of("${included}" library)
    if(included MATCHES "^tensorvigil/(([^/]+).*)$")
      set(target "${CMAKE_MATCH_1}")
      set(target_layer "${CMAKE_MATCH_2}")
      list(APPEND ours "${target}")
      if(NOT target_layer STREQUAL layer AND NOT rank_of_${target_layer} LESS rank_of_${layer})
        violation("${header} includes ${target}, which is not above it")
      endif()
    elseif(included MATCHES "${system_headers}" AND NOT layer STREQUAL "os")
      violation("${header} includes ${included}, which belongs in os")
    elseif(library)
      list(APPEND libraries "${library}")
      if(DEFINED layers_for_${library} AND NOT layer IN_LIST layers_for_${library})
        violation("${header} includes ${library}, which belongs in ${layers_for_${library}}")
      elseif(DEFINED header_for_${library} AND NOT header STREQUAL header_for_${library})
        violation("${header} includes ${library}, which belongs in ${header_for_${library}}")
      elseif(DEFINED places_for_${library} AND NOT header MATCHES "${places_for_${library}}")
        violation("${header} includes ${library}, which belongs in its own backend")
      elseif(included STREQUAL "boost/hana.hpp")
        violation("${header} includes all of Hana instead of single headers")
      endif()
    endif()
  endforeach()
  set(ours_${header} "${ours}" PARENT_SCOPE)
  set(libraries_${header} "${libraries}" PARENT_SCOPE)
endfunction()

# Follows includes from <start>, and accepts only the third-party libraries named after it.
function(check_reach start)
  set(queue ${start})
  set(seen "")
  while(queue)
    list(POP_FRONT queue header)
    if(header IN_LIST seen)
      continue()
    endif()
    list(APPEND seen ${header})
    list(APPEND queue ${ours_${header}})
    foreach(library IN LISTS libraries_${header})
      if(NOT library IN_LIST ARGN)
        violation("${start} reaches ${library} through ${header}")
      endif()
    endforeach()
  endwhile()
endfunction()

cmake_path(ABSOLUTE_PATH ROOT)
file(GLOB_RECURSE headers RELATIVE "${ROOT}" "${ROOT}/*")
if(NOT "tensorvigil.hpp" IN_LIST headers)
  violation("there is no tensorvigil.hpp")
endif()
foreach(header IN LISTS headers)
  check_header(${header})
endforeach()
foreach(header IN LISTS headers)
  if(header MATCHES "^(core/|config/|probe\\.hpp$)")
    check_reach(${header})
  elseif(header MATCHES "^backend/")
    # Nor may one backend bring in another's engine by way of our headers.
    set(own_engines "")
    foreach(engine IN LISTS engines)
      if(header MATCHES "${places_for_${engine}}")
        list(APPEND own_engines ${engine})
      endif()
    endforeach()
    check_reach(${header} xsimd Hana xtensor JSON ${own_engines})
  endif()
endforeach()
check_reach(tensorvigil.hpp xsimd Hana)

get_property(violations GLOBAL PROPERTY violations)
if(violations)
  message(FATAL_ERROR "The layering of ${ROOT} is broken:\n${violations}")
endif()
