# A test for each page of the manual, which runs its SQL and C++ blocks in a new database.

add_custom_target(test_docs)
add_dependencies(tests test_docs)

glob(pages ${repository}/README.md ${repository}/docs/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})
foreach(page IN LISTS pages)
  cmake_path(GET page STEM name)
  file(STRINGS ${page} runnable_blocks REGEX "^```(sql|cpp)$")
  if(NOT runnable_blocks)
    continue()
  endif()
  set(programs)
  list(FILTER runnable_blocks INCLUDE REGEX cpp)
  foreach(block IN LISTS runnable_blocks)
    list(LENGTH programs number)
    math(EXPR number "${number} + 1")
    set(target docs_${name}_${number})
    add_custom_command(OUTPUT ${target}.cpp DEPENDS ${page}
      COMMAND ${PROJECT_SOURCE_DIR}/scripts/blocks ${page} cpp ${number} > ${target}.cpp)
    add_executable(${target} EXCLUDE_FROM_ALL ${target}.cpp)
    target_link_libraries(${target} PRIVATE idem::idem)
    target_compile_options(${target} PRIVATE ${unoptimized})
    # Lint checks sources, and these exist only after a build.
    set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
    add_dependencies(test_docs ${target})
    list(APPEND programs $<TARGET_FILE:${target}>)
  endforeach()
  add_test(NAME docs_${name} COMMAND ${PROJECT_SOURCE_DIR}/scripts/in-new-database
    ${PROJECT_SOURCE_DIR}/scripts/run-page ${page} ${programs})
  set_tests_properties(docs_${name} PROPERTIES LABELS docs)
endforeach()
