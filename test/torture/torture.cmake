add_dependencies(${target} idem_command)
target_compile_definitions(${target} PRIVATE IDEM_COMMAND="$<TARGET_FILE:idem_command>")
set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
