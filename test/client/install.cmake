# What a user's build would be given to find the same compiler and libpqxx.
pkg_get_variable(libpqxx_pkg_config_path libpqxx pcfiledir)
target_compile_definitions(${target} PRIVATE
  IDEM_CMAKE="${CMAKE_COMMAND}"
  IDEM_COMPILER="${CMAKE_CXX_COMPILER}"
  IDEM_COMPILER_FLAGS="${CMAKE_CXX_FLAGS}"
  IDEM_LINKER_FLAGS="${CMAKE_EXE_LINKER_FLAGS}"
  IDEM_LIBPQXX_PKG_CONFIG_PATH="${libpqxx_pkg_config_path}"
  IDEM_INSTALL_LIBDIR="${CMAKE_INSTALL_LIBDIR}"
  IDEM_LIBRARY_BUILD_DIR="${idem_BINARY_DIR}")
