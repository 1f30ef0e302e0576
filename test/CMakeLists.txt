# Everything that is tested, shown or measured from C++. Files are found by glob:
#
#   FOLDER/*.cpp             a GoogleTest suite: the program test_FOLDER
#   ../client/examples/*.cpp a program each, example_NAME, run as a test in a new database
#   demo/, bench/            the programs of `make demo` and `make bench`
#
# FOLDER/*.cmake and ../client/examples/NAME.cmake can add libraries or dependencies to ${target}.
cmake_minimum_required(VERSION 3.20)
project(idem_tests LANGUAGES CXX)

option(IDEM_DEMO_ONLY "Configure only the demo, which needs no test library" OFF)

include(../client/cmake/settings.cmake)
add_subdirectory(../client client)

cmake_path(GET PROJECT_SOURCE_DIR PARENT_PATH repository)

# Compiling takes longer than running, for all but the benchmarks.
set(unoptimized -O0 -UNDEBUG)

function(glob variable)
  file(GLOB found CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

function(add_program target sources_pattern additions_pattern)
  glob(sources ${sources_pattern})
  add_executable(${target} EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(${target} PRIVATE ${ARGN})
  glob(additions ${additions_pattern})
  foreach(addition IN LISTS additions)
    include(${addition})
  endforeach()
endfunction()

glob(support_sources support/*.cpp)
add_library(support STATIC ${support_sources})
set_target_properties(support PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(support PRIVATE -O1)
target_include_directories(support PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_definitions(support PUBLIC IDEM_SOURCE_DIR="${repository}")
target_link_libraries(support PUBLIC idem::idem)

add_program(demo demo/*.cpp demo/*.cmake support)
target_compile_options(demo PRIVATE ${unoptimized})
if(IDEM_DEMO_ONLY)
  return()
endif()

find_package(GTest REQUIRED)
find_package(PkgConfig REQUIRED)
enable_testing()

add_program(bench bench/*.cpp bench/*.cmake support)

add_custom_target(tests)
add_custom_target(examples)
add_dependencies(tests examples demo)
add_test(NAME demo COMMAND demo)

# The project's own headers stay out of it, so that editing one does not rebuild every test.
add_library(precompiled OBJECT EXCLUDE_FROM_ALL support/gtest/main.cpp)
target_compile_options(precompiled PUBLIC ${unoptimized})
target_link_libraries(precompiled PUBLIC support GTest::gmock)
target_precompile_headers(precompiled PRIVATE
  <gmock/gmock.h> <gtest/gtest.h> <pqxx/pqxx> <chrono> <filesystem> <future> <random> <thread>)

glob(folder_sources */*.cpp)
list(TRANSFORM folder_sources REPLACE ".*/([^/]+)/[^/]+$" "\\1" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)
list(REMOVE_ITEM folders bench demo support)
foreach(folder IN LISTS folders)
  add_program(test_${folder} ${folder}/*.cpp ${folder}/*.cmake precompiled)
  target_precompile_headers(test_${folder} REUSE_FROM precompiled)
  add_dependencies(tests test_${folder})
  add_test(NAME ${folder} COMMAND test_${folder})
  set_tests_properties(${folder} PROPERTIES LABELS ${folder})
endforeach()

glob(example_sources ${repository}/client/examples/*.cpp)
foreach(source IN LISTS example_sources)
  cmake_path(GET source STEM name)
  add_program(example_${name} ${source} ${repository}/client/examples/${name}.cmake idem::idem)
  target_compile_options(example_${name} PRIVATE ${unoptimized})
  add_dependencies(examples example_${name})
  add_test(NAME example_${name}
    COMMAND ${PROJECT_SOURCE_DIR}/scripts/in-new-database $<TARGET_FILE:example_${name}>)
  set_tests_properties(example_${name} PROPERTIES LABELS examples)
endforeach()

include(docs/pages.cmake)
