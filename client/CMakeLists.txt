cmake_minimum_required(VERSION 3.20)
project(idem VERSION 0.1.0 LANGUAGES CXX)

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
include(cmake/settings.cmake)
include(cmake/idem-dependencies.cmake)

option(IDEM_CLI "Build the idem command" ON)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
add_library(idem ${sources})
add_library(idem::idem ALIAS idem)
target_compile_features(idem PUBLIC cxx_std_20)
target_include_directories(idem PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(idem PUBLIC PkgConfig::idem_libpqxx Threads::Threads)
set_target_properties(idem PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

# idem.pc finds the prefix from its own place, so the prefix can be chosen at install time.
set(pkg_config_directory ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
file(RELATIVE_PATH pkg_config_to_headers ${pkg_config_directory} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/idem.pc.in idem.pc @ONLY)
write_basic_package_version_file(idem-config-version.cmake COMPATIBILITY SameMinorVersion)

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/idem)
install(TARGETS idem EXPORT idem-targets COMPONENT library)
install(DIRECTORY include/idem TYPE INCLUDE COMPONENT library)
install(FILES ${PROJECT_BINARY_DIR}/idem.pc
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT library)
install(EXPORT idem-targets NAMESPACE idem:: DESTINATION ${package_directory} COMPONENT library)
install(FILES cmake/idem-config.cmake cmake/idem-dependencies.cmake
  ${PROJECT_BINARY_DIR}/idem-config-version.cmake
  DESTINATION ${package_directory} COMPONENT library)

if(IDEM_CLI)
  add_subdirectory(cli)
endif()
