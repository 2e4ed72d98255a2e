# Installs the checkout that this port is in. A feature only adds dependencies: the installed package
# gives each optional target whatever it finds.

get_filename_component(SOURCE_PATH "${CMAKE_CURRENT_LIST_DIR}/.." REALPATH)
if(NOT EXISTS "${SOURCE_PATH}/include/tensorvigil")
  message(FATAL_ERROR "This port installs the checkout around it, and ${SOURCE_PATH} is none. "
    "Name the folder vcpkg/ of a tensorvigil checkout as the overlay, not a copy of it.")
endif()

set(VCPKG_BUILD_TYPE release) # It is header-only.
vcpkg_cmake_configure(SOURCE_PATH "${SOURCE_PATH}")
vcpkg_cmake_install()
vcpkg_cmake_config_fixup(CONFIG_PATH share/cmake/tensorvigil)
file(REMOVE_RECURSE "${CURRENT_PACKAGES_DIR}/share/doc")

file(INSTALL "${CMAKE_CURRENT_LIST_DIR}/usage" DESTINATION "${CURRENT_PACKAGES_DIR}/share/${PORT}")
vcpkg_install_copyright(FILE_LIST "${SOURCE_PATH}/LICENSE")
