#pragma once

#include "sinks/sink.hpp"

namespace idem::cli {

using planner = destination(const std::string &address, settings &route,
                            std::chrono::milliseconds timeout);

planner plan_amqp, plan_http, plan_kafka, plan_postgres, plan_stdout;

constexpr std::size_t most_concurrency = 10'000;

}  // namespace idem::cli
