include(${CMAKE_CURRENT_LIST_DIR}/peers/peers.cmake)
target_link_libraries(${target} PRIVATE relay_peers)
