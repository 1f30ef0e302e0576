// What the client throws, besides libpqxx's own exceptions.
#pragma once

#include <exception>
#include <stdexcept>
#include <string>

#include "idem/types.hpp"

namespace idem {

// NOLINTBEGIN(modernize-avoid-c-arrays): in the constructors that these inherit.

/// ID001: this caller does not hold the claim (never claimed, finished, released or taken over).
struct claim_not_held : pqxx::sql_error {
  using sql_error::sql_error;
};

/// ID002: the lock's fence is not current.
struct stale_fence : pqxx::sql_error {
  using sql_error::sql_error;
};

/// ID003: the opposite was already decided.
struct already_decided : pqxx::sql_error {
  using sql_error::sql_error;
};

/// ID004: what was asked for did not happen. The message names the outcome.
struct failed_outcome : pqxx::sql_error {
  using sql_error::sql_error;
};

// NOLINTEND(modernize-avoid-c-arrays)

/// The base of refusals that the client makes itself. The work was not done by this call.
struct error : std::runtime_error {
  using runtime_error::runtime_error;
};

/// Someone else is working on this key (HTTP 409).
struct in_progress : error {
  in_progress(const std::string &message, duration ask_again_in)
      : error{message}, retry_after{ask_again_in} {}

  duration retry_after;
};

/// The key was used before, with another request (HTTP 422).
struct mismatch : error {
  using error::error;
};

/// An earlier attempt of several transactions may have done part of the work, so only run_steps
/// can go on with this key.
struct resumed : error {
  using error::error;
};

/// Every pooled connection stayed busy for client_options::pool_timeout.
struct pool_exhausted : error {
  using error::error;
};

/// The SQLSTATE behind an exception, or "". It includes those that libpqxx 6.4 does not record.
[[nodiscard]] std::string sqlstate(const std::exception &failure);

}  // namespace idem
