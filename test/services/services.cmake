pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
target_link_libraries(${target} PRIVATE PkgConfig::httplib)
target_include_directories(${target} PRIVATE ${repository}/client/examples)
add_dependencies(${target} example_payment_service)
target_compile_definitions(${target} PRIVATE
  IDEM_PAYMENT_SERVICE="$<TARGET_FILE:example_payment_service>"
  IDEM_NODE_DIR="${PROJECT_BINARY_DIR}/node")
