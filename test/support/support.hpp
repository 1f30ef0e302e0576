// Everything that tests, the demo and benchmarks share. Each runs under test/scripts/cluster.
#pragma once

#include "support/cluster.hpp"
#include "support/database.hpp"
#include "support/endpoint.hpp"
#include "support/environment.hpp"
#include "support/pgbouncer.hpp"
#include "support/process.hpp"
#include "support/proxy.hpp"
#include "support/session.hpp"
