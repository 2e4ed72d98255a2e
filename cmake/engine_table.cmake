# What tensorvigil knows about each engine. tensorvigil_describe_engine(<name>) sets, in the caller:
#
#   engine_pin        the version that is installed when none is found
#   engine_conda      the conda-forge package of that version
#   engine_header     a header by which to find it
#   engine_folders    where under an include directory that header may be
#   engine_libraries  what to link
#   engine_ours       a regular expression for the headers of ours that need it
#   engine_strict     flags under which those must compile, too
macro(tensorvigil_describe_engine name)
  set(engine_folders "")
  set(engine_strict -fno-exceptions -ffast-math)
  if("${name}" STREQUAL "libtorch")
    set(engine_pin 2.14.1)
    set(engine_conda "libtorch=${engine_pin}=cpu*")
    set(engine_header ATen/ATen.h)
    set(engine_libraries torch_cpu c10) # TorchConfig.cmake would add flags to the whole build.
    # Its headers are so slow to parse that our parts are checked only through the whole.
    set(engine_ours "/backend/libtorch\\.hpp$")
    set(engine_strict -ffast-math) # Its own headers throw.
  elseif("${name}" STREQUAL "llama")
    set(engine_pin 9222)
    set(engine_conda "llama.cpp=${engine_pin}=cpu*")
    set(engine_header llama.h)
    set(engine_libraries llama ggml ggml-base)
    set(engine_ours "/backend/(ggml|llama)[./]")
  elseif("${name}" STREQUAL "onnxruntime")
    set(engine_pin 1.24.2)
    set(engine_conda "onnxruntime-cpp=${engine_pin}=*cpu")
    set(engine_header onnxruntime_cxx_api.h)
    set(engine_folders onnxruntime onnxruntime/core/session)
    set(engine_libraries onnxruntime)
    set(engine_ours "/backend/onnxruntime[./]")
    list(APPEND engine_strict -DORT_NO_EXCEPTIONS)
  else()
    message(FATAL_ERROR
      "tensorvigil has no engine called '${name}'. It has libtorch, llama and onnxruntime.")
  endif()
endmacro()
