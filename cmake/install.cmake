# Installs the headers and a relocatable CMake package.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

block()
  set(package_dir "${CMAKE_INSTALL_DATADIR}/cmake/tensorvigil")

  install(DIRECTORY "${PROJECT_SOURCE_DIR}/include/tensorvigil" TYPE INCLUDE)
  install(FILES "${PROJECT_SOURCE_DIR}/LICENSE"
    DESTINATION "${CMAKE_INSTALL_DATADIR}/doc/tensorvigil")
  install(TARGETS tensorvigil tensorvigil_xtensor tensorvigil_json tensorvigil_stacktrace
    tensorvigil_zip
    EXPORT tensorvigil-targets
    INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
  install(EXPORT tensorvigil-targets NAMESPACE tensorvigil:: DESTINATION "${package_dir}")

  write_basic_package_version_file("${PROJECT_BINARY_DIR}/package/tensorvigil-config-version.cmake"
    VERSION ${tensorvigil_release} COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
  install(FILES
    "${PROJECT_BINARY_DIR}/package/tensorvigil-config-version.cmake"
    "${CMAKE_CURRENT_LIST_DIR}/tensorvigil-config.cmake"
    "${CMAKE_CURRENT_LIST_DIR}/dependency_table.cmake"
    "${CMAKE_CURRENT_LIST_DIR}/find_dependencies.cmake"
    "${CMAKE_CURRENT_LIST_DIR}/stacktrace_backend.cmake"
    DESTINATION "${package_dir}")
endblock()
