#include "store/vacuum.hpp"

extern "C" {
#include "access/relation.h"
#include "access/transam.h"
#include "commands/vacuum.h"
#include "nodes/makefuncs.h"
#include "postmaster/autovacuum.h"
#include "storage/bufmgr.h"
#include "storage/procarray.h"
}

namespace idem::store {
namespace {

// As idem.record's autovacuum_vacuum_scale_factor.
constexpr double kDeadShare = 0.05;
constexpr int64 kFewestDeadRows = 1000;
// Unlike autovacuum, this gives way to no lock, and DROP DATABASE waits only five seconds. A table
// that turns over in a minute or two is no larger.
constexpr BlockNumber kMostPages = (512 << 20) / BLCKSZ;

bool is_autovacuumed(Relation relation) {
  const auto *options = reinterpret_cast<const StdRdOptions *>(relation->rd_options);
  return AutoVacuumingActive() && (options == nullptr || options->autovacuum.enabled);
}

uint64 pages_with_toast(Relation relation) {
  uint64 pages = RelationGetNumberOfBlocks(relation);
  if (OidIsValid(relation->rd_rel->reltoastrelid)) {
    Relation toast = relation_open(relation->rd_rel->reltoastrelid, AccessShareLock);
    pages += RelationGetNumberOfBlocks(toast);
    relation_close(toast, AccessShareLock);
  }
  return pages;
}

bool is_worth_vacuuming(TableSpec &spec, const Removal &removal) {
  if (removal.rows < kFewestDeadRows || !exists(spec) || is_distributed(spec)) {
    return false;
  }
  Table table{spec, Access::read};
  Relation relation = table.relation();
  const bool is_worth_it =
      is_autovacuumed(relation) &&
      static_cast<double>(removal.rows) >= kDeadShare * relation->rd_rel->reltuples &&
      pages_with_toast(relation) <= kMostPages &&
      // An older snapshot would keep the rows.
      TransactionIdFollows(GetOldestNonRemovableTransactionId(relation), removal.began_at);
  table.close();
  return is_worth_it;
}

}  // namespace

void vacuum_after(TableSpec &spec, const Removal &removal) {
  PushActiveSnapshot(GetTransactionSnapshot());
  const bool is_wanted = is_worth_vacuuming(spec, removal);
  PopActiveSnapshot();
  if (!is_wanted) {
    return;
  }
  // The statement has to outlast the transactions of the vacuum, which keeps its own state here
  // too.
  PortalContext = AllocSetContextCreate(TopMemoryContext, "idem vacuum", ALLOCSET_DEFAULT_SIZES);
  MemoryContextSwitchTo(PortalContext);
  const auto option = [](const char *name, int value) {
    return makeDefElem(pstrdup(name), reinterpret_cast<Node *>(makeInteger(value)), -1);
  };
  VacuumStmt *statement = makeNode(VacuumStmt);
  statement->is_vacuumcmd = true;
  statement->rels = lappend(NIL, makeVacuumRelation(nullptr, spec.cache.id, NIL));
  // Truncating would lock writers out, and parallel workers would take others' slots.
  for (DefElem *each : {option("skip_locked", 1), option("truncate", 0), option("parallel", 0)}) {
    statement->options = lappend(statement->options, each);
  }
  ExecVacuum(make_parsestate(nullptr), statement, true);
  MemoryContextSwitchTo(CurTransactionContext);
  MemoryContextDelete(std::exchange(PortalContext, nullptr));
}

}  // namespace idem::store
