#include "base/durability.hpp"
#include "purge/worker.hpp"

extern "C" {
#include "utils/guc.h"

PG_MODULE_MAGIC;

// NOLINTNEXTLINE(bugprone-reserved-identifier): the server's name for it
PGDLLEXPORT void _PG_init() {
  idem::start_watching_commits();
  idem::purge::start_purging_on_traffic();
  MarkGUCPrefixReserved("idem");
}
}
