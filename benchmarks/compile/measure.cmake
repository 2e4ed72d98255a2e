# Compiles each case at -O2, in turns, and compares the shortest time of each with xsimd's alone.
cmake_minimum_required(VERSION 3.25)

string(REPLACE "|" ";" include_flags "${INCLUDES}")
list(FILTER include_flags EXCLUDE REGEX "^(/usr/include)?$")
list(TRANSFORM include_flags PREPEND -I)

# <limit> is the target in times xsimd, or 0. The rest are the compiler's arguments.
macro(add_case name label limit)
  list(APPEND cases ${name})
  set(label_${name} "${label}")
  set(limit_${name} ${limit})
  set(arguments_${name} ${ARGN})
endmacro()

set(step "${CMAKE_CURRENT_LIST_DIR}/step.cpp")
add_case(xsimd "xsimd alone" 0 "${CMAKE_CURRENT_LIST_DIR}/xsimd_only.cpp")
add_case(handle "a tv::probe" 0 "${step}" -DHANDLE -DTRAINS)
add_case(guard "guard, by its own header" 3 "${step}")
add_case(off "everything, switched off" 0 "${step}" -DTRAINS
  "-DPRESET=tv::when<false, tv::preset::everything>")
add_case(umbrella guard 5 "${step}" -DPRESET=tv::preset::guard)
add_case(root_cause root_cause 0 "${step}" -DPRESET=tv::preset::root_cause)
add_case(training training 0 "${step}" -DTRAINS -DPRESET=tv::preset::training)
add_case(everything everything 0 "${step}" -DTRAINS -DPRESET=tv::preset::everything)

foreach(round RANGE 1 3)
  foreach(name IN LISTS cases)
    string(TIMESTAMP start "%s%f")
    execute_process(
      COMMAND "${COMPILER}" -std=c++20 -O2 ${include_flags} -c ${arguments_${name}} -o ${name}.o
      COMMAND_ERROR_IS_FATAL ANY)
    string(TIMESTAMP end "%s%f")
    math(EXPR taken "(${end} - ${start}) / 1000")
    if(round EQUAL 1 OR taken LESS best_${name})
      set(best_${name} ${taken})
    endif()
  endforeach()
endforeach()

foreach(name IN LISTS cases)
  math(EXPR hundredths "100 * ${best_${name}} / ${best_xsimd}")
  string(REGEX REPLACE "(..)$" ".\\1" ratio "${hundredths}")
  string(REGEX REPLACE "^\\." "0." ratio "${ratio}")
  file(SIZE ${name}.o bytes)
  math(EXPR kibibytes "${bytes} / 1024")
  set(outcome "")
  if(limit_${name} AND hundredths GREATER ${limit_${name}}00)
    set(outcome " (target at most ${limit_${name}}: MISSED)")
  elseif(limit_${name})
    set(outcome " (target at most ${limit_${name}}: met)")
  endif()
  message("Compiling ${label_${name}}: ${best_${name}} ms, ${ratio} times xsimd${outcome}; "
    "${kibibytes} KiB of object file")
endforeach()
