# Debian's libpqxx has no CMake package, so every version is found through pkg-config.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(idem_libpqxx REQUIRED IMPORTED_TARGET GLOBAL libpqxx>=6.4 libpq>=14)
