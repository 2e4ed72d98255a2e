# Puts the files of page/ into the command. Included, it adds a build step that runs it as a script.

set(page "${CMAKE_CURRENT_LIST_DIR}/page")
# They become one module, in this order.
set(scripts dom format series scale chart verdict analyses curves heat_grid heat_map histograms
    tensors audit main)
list(TRANSFORM scripts REPLACE ".+" "${page}/\\0.js")

if(NOT CMAKE_SCRIPT_MODE_FILE)
  set(frame "${CMAKE_CURRENT_BINARY_DIR}/report_frame.cpp")
  add_custom_command(OUTPUT "${frame}"
    COMMAND "${CMAKE_COMMAND}" "-Dframe=${frame}" -P "${CMAKE_CURRENT_LIST_FILE}"
    DEPENDS "${CMAKE_CURRENT_LIST_FILE}" "${page}/page.html" "${page}/style.css" ${scripts}
    COMMENT "Embedding the report's page"
    VERBATIM)
  target_sources(tensorvigil_command PRIVATE "${frame}")
  return()
endif()

cmake_minimum_required(VERSION 3.25)

# The SHA-256 of a text in base 64, by which the page's policy names the only code that it may run.
function(digest_of text result)
  set(alphabet "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/")
  string(SHA256 hex "${text}")
  set(spelt "")
  foreach(at RANGE 0 63 3) # three hex digits make two letters
    string(SUBSTRING "${hex}00" ${at} 3 digits)
    foreach(shift 6 0)
      math(EXPR index "(0x${digits} >> ${shift}) & 63")
      string(SUBSTRING "${alphabet}" ${index} 1 letter)
      string(APPEND spelt "${letter}")
    endforeach()
  endforeach()
  string(SUBSTRING "${spelt}" 0 43 spelt)
  set(${result} "${spelt}=" PARENT_SCOPE)
endfunction()

# An array, since a string literal this long is not portable.
function(define name text)
  string(HEX "${text}" hex)
  string(REGEX REPLACE ".." "'\\\\x\\0'," bytes "${hex}")
  file(APPEND "${frame}" "constexpr char ${name}_bytes[] = {${bytes}};\n"
    "const std::string_view ${name} = {${name}_bytes, sizeof ${name}_bytes};\n")
endfunction()

set(script "")
foreach(file IN LISTS scripts)
  file(READ "${file}" part)
  string(APPEND script "${part}\n")
endforeach()
file(READ "${page}/style.css" style)
digest_of("${script}" script_digest)
digest_of("${style}" style_digest)

file(READ "${page}/page.html" html)
string(REGEX MATCH "^(.*)@data@(.*)$" whole "${html}")
set(tail "${CMAKE_MATCH_2}")
string(CONFIGURE "${CMAKE_MATCH_1}" head @ONLY)
string(CONFIGURE "${tail}" tail @ONLY)

file(WRITE "${frame}" "#include \"report/frame.hpp\"\nnamespace tensorvigil::tool::page {\n")
define(before_data "${head}")
define(after_data "${tail}")
file(APPEND "${frame}" "} // namespace tensorvigil::tool::page\n")
