// A request in one transaction, on a connection that the caller owns. See also client::run.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <type_traits>

#include "idem/requests.hpp"
#include "idem/types.hpp"

namespace idem {

struct reply {
  std::string body{};
  std::optional<std::string> meta{};
  /// The response was read from the store. That is also so when this call did the work and then
  /// lost the reply to its COMMIT.
  bool replayed = false;
};

namespace detail {

using request_work = std::function<response(pqxx::dbtransaction &)>;

/// Lets work return a response, a body alone, or nothing.
template <class Argument = pqxx::dbtransaction, class Work>
std::function<response(Argument &)> responding(Work &work) {
  return [&work](Argument &tx) -> response {
    using result = std::decay_t<decltype(work(tx))>;
    if constexpr (std::is_void_v<result>) {
      work(tx);
      return {};
    } else if constexpr (std::is_same_v<result, response>) {
      return work(tx);
    } else {
      return {.body = std::string(work(tx))};
    }
  };
}

reply run(connection &own, const request &asked, const request_work &work,
          const transaction_options &options);

}  // namespace detail

/// As client::run, with two more round trips, on a connection that has no transaction open.
/// It retries deadlocks and serialisation failures, but cannot replace the connection: losing it
/// throws pqxx::broken_connection, or pqxx::in_doubt_error during COMMIT. The same call on a new
/// connection settles that.
template <class Work>
reply run(connection &own, const request &asked, Work &&work,
          const transaction_options &options = {}) {
  return detail::run(own, asked, detail::responding(work), options);
}

}  // namespace idem
