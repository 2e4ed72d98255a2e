# The recipe and its test package, with a cache of its own and no remote.
cmake_minimum_required(VERSION 3.25)
include("${CMAKE_CURRENT_LIST_DIR}/workspace.cmake")

set(tensorvigil_builds_programs OFF) # They need a newer xtensor than a user does.
file(STRINGS "${checkout}/conan/conanfile.py" output REGEX "self.requires")
foreach(name IN ITEMS xsimd Boost xtensor nlohmann_json miniz)
  tensorvigil_describe(${name})
  string(TOLOWER ${name} recipe)
  expect_output("\"${recipe}/.>=${dep_minimum} ") # It accepts what the CMake package accepts.
  set(ENV{STAND_IN_${recipe}} "${${name}_prefix}")
endforeach()

unset(ENV{PYTHONDONTWRITEBYTECODE}) # Or each call would compile Conan anew.
set(ENV{CONAN_HOME} "${SCRATCH}/home")
file(WRITE "$ENV{CONAN_HOME}/remotes.json" "{\"remotes\": []}")
expect_success("${CONAN}" profile detect)
# xsimd and nlohmann_json are there in the version that xtensor pins, and in a newer one.
foreach(reference IN ITEMS xsimd/13.2.0 xsimd/14.2.0 nlohmann_json/3.11.3 nlohmann_json/3.12.0
                           boost/1.91.0 xtensor/0.27.1 miniz/3.1.1 libbacktrace/cci.20210118)
  string(REPLACE "/" ";--version;" arguments "--name;${reference}")
  expect_success("${CONAN}" export "${CMAKE_CURRENT_LIST_DIR}/conan_stand_in" ${arguments})
endforeach()

set(settings -s build_type=Debug -s compiler.cppstd=20)
list(TRANSFORM parts REPLACE ".+" "-o=tensorvigil/*:with_\\0=True" OUTPUT_VARIABLE all_options)
expect_success("${CONAN}" create "${checkout}/conan" "--test-folder=${program}"
  ${settings} ${all_options}
  "-c=tools.cmake.cmaketoolchain:extra_variables={'CMAKE_CXX_FLAGS_DEBUG': '-g1'}")
file(REMOVE_RECURSE "${checkout}")
file(GLOB executable "${program}/build/*/find_fault")
expect_fault("${executable}" ${parts})

# The same package serves any options, so it is not built again.
set(install "${CMAKE_COMMAND}" -E chdir "${program}" # Conan leaves presets where it is run.
  "${CONAN}" install --requires=tensorvigil/${release} -g CMakeDeps -g CMakeToolchain)
expect_failure("lower than the required C.. standard .20." ${install} -s compiler.cppstd=17
  "--output-folder=${SCRATCH}/refused")

function(expect_options_give name available)
  set(binary "${SCRATCH}/${name}")
  expect_success(${install} ${settings} ${ARGN} "--output-folder=${binary}")
  expect_parts("${binary}" "${available}" "links to: tensorvigil::PART but the target was not found"
    --toolchain "${binary}/conan_toolchain.cmake" -DCMAKE_BUILD_TYPE=Debug)
endfunction()

expect_options_give(zip "json;zip" "-o=tensorvigil/*:with_zip=True")
expect_options_give(none "")
file(GLOB packages RELATIVE "${SCRATCH}/none" "${SCRATCH}/none/*onfig.cmake")
if(NOT packages STREQUAL "BoostConfig.cmake;tensorvigil-config.cmake;xsimd-config.cmake")
  message(FATAL_ERROR "With no option, Conan should give only xsimd and Boost, not ${packages}")
endif()
