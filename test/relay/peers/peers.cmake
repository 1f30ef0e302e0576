# The relay as a child process, and the servers that it delivers to: for tests, demo and benchmarks.
include_guard(GLOBAL)

glob(peer_sources ${CMAKE_CURRENT_LIST_DIR}/*.cpp)
add_library(relay_peers STATIC EXCLUDE_FROM_ALL ${peer_sources})
set_target_properties(relay_peers PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(relay_peers PRIVATE -O1)
target_compile_definitions(relay_peers PRIVATE IDEM_COMMAND="$<TARGET_FILE:idem_command>")
target_link_libraries(relay_peers PUBLIC support idem_cli)
add_dependencies(relay_peers idem_command)
