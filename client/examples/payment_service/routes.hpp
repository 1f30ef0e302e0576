// The service's HTTP interface: POST /tokens and POST /payments.
#pragma once

#include <httplib.h>

#include <idem/idem.hpp>

namespace shop {

void add_routes(httplib::Server &server, idem::client &db, int processor_port);

}  // namespace shop
