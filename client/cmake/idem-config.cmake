include(${CMAKE_CURRENT_LIST_DIR}/idem-dependencies.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/idem-targets.cmake)
