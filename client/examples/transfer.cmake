add_dependencies(${target} idem_command)
target_compile_definitions(${target} PRIVATE IDEM_COMMAND="$<TARGET_FILE:idem_command>")
