include(${PROJECT_SOURCE_DIR}/relay/peers/peers.cmake)
target_link_libraries(${target} PRIVATE relay_peers)
