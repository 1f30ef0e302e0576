// Each sink's client library by itself, with no database to read: the same messages, the same
// confirms, and as many under way at once as the relay has.
#pragma once

#include <string>

#include "bench/bench.hpp"

namespace idem::bench {

inline constexpr auto relay_topic = "orders";
inline constexpr auto relay_payload =
    R"({"payment": 1234567, "amount": "10.00", "currency": "EUR"  })";

// Each measure sends `count` messages, and gives their rate.
[[nodiscard]] measure curl_alone(const std::string &url, int count);
[[nodiscard]] measure rabbitmq_alone(const std::string &exchange, int count);
[[nodiscard]] measure kafka_alone(const std::string &brokers, int count);
/// Calls arrive(key, payload) there.
[[nodiscard]] measure libpq_alone(const test::endpoint &far, int count);

}  // namespace idem::bench
