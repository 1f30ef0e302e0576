# Not required, so that the tests and the demo can be configured without it.
pkg_check_modules(hiredis IMPORTED_TARGET hiredis)
if(hiredis_FOUND)
  target_link_libraries(${target} PRIVATE PkgConfig::hiredis)
endif()
