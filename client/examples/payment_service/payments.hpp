// What the service does, apart from its web framework.
#pragma once

#include <idem/idem.hpp>
#include <optional>
#include <string>

namespace shop {

inline constexpr const char *token_scope = "checkout";

void create_tables(idem::client &db);

/// The id of the merchant whose key is in an Authorization header.
std::optional<std::string> authenticate(idem::client &db, const std::string &authorization);

/// The input of pay, if the body is a valid payment.
std::optional<std::string> read_order(const std::string &merchant, const std::string &body);

idem::http::response pay(idem::steps &steps, int processor_port);

/// Finishes abandoned payments, and returns how many.
int sweep(idem::client &db, int processor_port);

idem::http::response problem(int status, const std::string &detail);

}  // namespace shop
