# The overlay port, with an installed tree of its own and no download.
cmake_minimum_required(VERSION 3.25)
include("${CMAKE_CURRENT_LIST_DIR}/workspace.cmake")

file(READ "${checkout}/vcpkg/vcpkg.json" manifest)
string(JSON version GET "${manifest}" version)
if(NOT version STREQUAL release)
  message(FATAL_ERROR "vcpkg.json says ${version}, and CMakeLists.txt says ${release}.")
endif()

set(pin 2023.04.15)
set(tool "${SOURCE}/build/packages/vcpkg-${pin}")
install_once("${tool}" --no-deps vcpkg=${pin} vcpkg-tool=2023.03.14) # It uses the system's CMake.
set(ENV{VCPKG_ROOT} "${tool}/share/vcpkg")
set(ENV{VCPKG_FORCE_SYSTEM_BINARIES} 1)
set(ENV{VCPKG_DISABLE_METRICS} 1)
set(ENV{XDG_CACHE_HOME} "${SCRATCH}/cache")
file(MAKE_DIRECTORY "${SCRATCH}/downloads")
set(install "${tool}/bin/vcpkg" install --disable-metrics --no-downloads --binarysource=clear
  --enforce-port-checks --recurse --triplet=x64-linux "--overlay-ports=${checkout}/vcpkg"
  "--downloads-root=${SCRATCH}/downloads" "--x-buildtrees-root=${SCRATCH}/buildtrees"
  "--x-packages-root=${SCRATCH}/packages" "--x-install-root=${SCRATCH}/installed")

# The real ports that come with vcpkg show that the names exist. Building them would download.
list(JOIN parts , features)
expect_success(${install} "tensorvigil[${features}]" --dry-run)
expect_output("boost-config") # Only the real Boost ports ask for this one.

# A port called <name> that installs the named files and folders from <prefix>.
function(stand_in name version prefix)
  set(port "${SCRATCH}/ports/${name}")
  file(WRITE "${port}/vcpkg.json" "{\"name\": \"${name}\", \"version\": \"${version}\"}\n")
  file(WRITE "${port}/portfile.cmake" "set(VCPKG_POLICY_EMPTY_PACKAGE enabled)\n")
  foreach(path IN LISTS ARGN)
    cmake_path(GET path PARENT_PATH folder)
    file(APPEND "${port}/portfile.cmake"
      "file(COPY \"${prefix}/${path}\" DESTINATION \"\${CURRENT_PACKAGES_DIR}/${folder}\"\n"
      "  FOLLOW_SYMLINK_CHAIN)\n")
  endforeach()
endfunction()

set(hana hana version.hpp)
set(stacktrace stacktrace stacktrace.hpp config config.hpp container_hash core predef predef.h)
list(TRANSFORM hana PREPEND include/boost/)
list(TRANSFORM stacktrace PREPEND include/boost/)
stand_in(boost-hana 1.91.0 "${Boost_prefix}" ${hana})
stand_in(boost-stacktrace 1.91.0 "${Boost_prefix}" ${stacktrace})
stand_in(xsimd 13.2.0 "${xsimd_prefix}" include share/cmake)
stand_in(xtensor 0.27.1 "${xtensor_prefix}" include share/cmake)
stand_in(nlohmann-json 3.12.0 "${nlohmann_json_prefix}" include share/cmake)
stand_in(miniz 3.1.1 "${miniz_prefix}" include lib/cmake lib/libminiz.so)
list(APPEND install "--overlay-ports=${SCRATCH}/ports")

# The program sees what vcpkg installed, and nothing else on the machine. That hides libbacktrace,
# so its stack trace comes from addr2line.
set(binary "${program}/build")
set(toolchain --toolchain "$ENV{VCPKG_ROOT}/scripts/buildsystems/vcpkg.cmake"
  "-DVCPKG_INSTALLED_DIR=${SCRATCH}/installed" -DCMAKE_CXX_FLAGS=-g1
  -DCMAKE_FIND_ROOT_PATH_MODE_PACKAGE=ONLY -DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY)
set(refusal "tensorvigil::PART\" contains: install::")

expect_success(${install} tensorvigil)
expect_output("find_package.tensorvigil CONFIG REQUIRED.")
expect_parts("${binary}" "" "${refusal}" ${toolchain})
expect_success(${install} "tensorvigil[zip]")
expect_parts("${binary}" "json;zip" "${refusal}" ${toolchain})
expect_success(${install} "tensorvigil[${features}]")
file(REMOVE_RECURSE "${checkout}" "${SCRATCH}/buildtrees" "${SCRATCH}/packages")
expect_parts("${binary}" "${parts}" "${refusal}" ${toolchain})

# The other two parts only add headers from the same folder, and double the time to compile.
expect_success("${CMAKE_COMMAND}" "-DPARTS=zip\\;stacktrace" "${binary}")
expect_success("${CMAKE_COMMAND}" --build "${binary}")
expect_fault("${binary}/find_fault" zip stacktrace)
