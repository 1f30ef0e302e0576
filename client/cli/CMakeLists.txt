# The idem command. Each broker's sink is built if its library is found.

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
pkg_check_modules(cli_libraries REQUIRED IMPORTED_TARGET GLOBAL
  libpq libcurl>=7.80 libcrypto fmt spdlog tomlplusplus cpp-httplib prometheus-cpp-core)

option(IDEM_RABBITMQ "Build the RabbitMQ sink, if rabbitmq-c is installed" ON)
option(IDEM_KAFKA "Build the Kafka sink, if librdkafka is installed" ON)

file(GLOB sources CONFIGURE_DEPENDS *.cpp commands/*.cpp relay/*.cpp sinks/*.cpp)
list(FILTER sources EXCLUDE REGEX "/(main|amqp[a-z_]*|kafka)\\.cpp$")

# All but main(), so that tests can reach it.
add_library(idem_cli STATIC ${sources})
target_include_directories(idem_cli PUBLIC .)
target_compile_definitions(idem_cli PRIVATE IDEM_VERSION="${PROJECT_VERSION}")
target_link_libraries(idem_cli
  PUBLIC PkgConfig::cli_libraries Threads::Threads
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)

# These run once, at start, and their libraries are slow to optimise.
set_source_files_properties(arguments.cpp relay/config_file.cpp PROPERTIES COMPILE_OPTIONS -O0)

function(add_broker_sink name)
  cmake_parse_arguments(PARSE_ARGV 1 sink "" "" "MODULES;SOURCES")
  if(NOT IDEM_${name})
    return()
  endif()
  pkg_check_modules(${name} IMPORTED_TARGET GLOBAL ${sink_MODULES})
  if(${name}_FOUND)
    target_sources(idem_cli PRIVATE ${sink_SOURCES})
    target_compile_definitions(idem_cli PUBLIC IDEM_WITH_${name})
    target_link_libraries(idem_cli PUBLIC PkgConfig::${name})
  else()
    message(WARNING "Building idem without its ${name} sink, which needs: ${sink_MODULES}")
  endif()
endfunction()

add_broker_sink(RABBITMQ MODULES librabbitmq>=0.11 libssl
  SOURCES sinks/amqp.cpp sinks/amqp_connection.cpp)
add_broker_sink(KAFKA MODULES rdkafka>=1.6 SOURCES sinks/kafka.cpp)

add_executable(idem_command main.cpp)
set_target_properties(idem_command PROPERTIES OUTPUT_NAME idem)
target_link_libraries(idem_command PRIVATE idem_cli)

install(TARGETS idem_command COMPONENT command)
install(FILES idem-relay.service DESTINATION ${CMAKE_INSTALL_DATADIR}/idem COMPONENT command)
