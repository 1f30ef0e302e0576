#include "sinks/kinds.hpp"

#include "text.hpp"

namespace idem::cli {

#ifndef IDEM_WITH_RABBITMQ
destination plan_amqp(const std::string & /*address*/, settings &route,
                      std::chrono::milliseconds /*timeout*/) {
  route.reject("to", "this idem was built without RabbitMQ; install rabbitmq-c and build it again");
}
#endif

#ifndef IDEM_WITH_KAFKA
destination plan_kafka(const std::string & /*address*/, settings &route,
                       std::chrono::milliseconds /*timeout*/) {
  route.reject("to", "this idem was built without Kafka; install librdkafka and build it again");
}
#endif

destination plan_destination(const std::string &address, settings &route,
                             std::chrono::milliseconds timeout) {
  static const std::map<std::string, planner *> planners{
      {"http", plan_http},         {"https", plan_http},          {"amqp", plan_amqp},
      {"amqps", plan_amqp},        {"kafka", plan_kafka},         {"kafkas", plan_kafka},
      {"postgres", plan_postgres}, {"postgresql", plan_postgres}, {"stdout", plan_stdout}};
  const auto found = planners.find(lower_case(address.substr(0, address.find(':'))));
  if (found == planners.end()) {
    route.reject("to",
                 "the URL must start with http://, https://, amqp://, amqps://, kafka://, "
                 "kafkas://, postgresql:// or stdout:");
  }
  return found->second(address, route, timeout);
}

}  // namespace idem::cli
