#include "store/query.hpp"

#include "base/function.hpp"
#include "base/privileges.hpp"
#include "store/traffic.hpp"

extern "C" {
#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "utils/datum.h"
#include "utils/guc.h"
#include "utils/syscache.h"
}

namespace idem::store {
namespace {

Oid owner_of_tables() {
  const Oid table = get_relname_relid("record", get_namespace_oid(kSchema, false));
  HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(table));
  if (!HeapTupleIsValid(tuple)) {
    elog(ERROR, "table idem.record does not exist");
  }
  const Oid owner = reinterpret_cast<Form_pg_class>(GETSTRUCT(tuple))->relowner;
  ReleaseSysCache(tuple);
  return owner;
}

void prepare(Query &query, size_t parameters) {
  SPIPlanPtr plan = SPI_prepare_cursor(query.sql, static_cast<int>(parameters), query.types.data(),
                                       query.plan_mode);
  if (plan == nullptr || SPI_keepplan(plan) != 0) {
    elog(ERROR, "could not prepare \"%s\": %s", query.sql, SPI_result_code_string(SPI_result));
  }
  query.plan = plan;
}

Rows copy_result(MemoryContext context) {
  Rows rows{.count = SPI_processed};
  if (SPI_tuptable == nullptr) {
    return rows;
  }
  TupleDesc descriptor = SPI_tuptable->tupdesc;
  MemoryContext spi_context = MemoryContextSwitchTo(context);
  rows.width = descriptor->natts;
  rows.values = static_cast<Value *>(palloc(rows.count * rows.width * sizeof(Value)));
  Value *value = rows.values;
  for (uint64 row = 0; row < rows.count; ++row) {
    for (int column = 0; column < rows.width; ++column, ++value) {
      const auto *attribute = TupleDescAttr(descriptor, column);
      value->value = heap_getattr(SPI_tuptable->vals[row], column + 1, descriptor, &value->isnull);
      if (!value->isnull) {
        value->value = datumCopy(value->value, attribute->attbyval, attribute->attlen);
      }
    }
  }
  MemoryContextSwitchTo(spi_context);
  return rows;
}

}  // namespace

Rows run(Query &query, std::span<const Value> parameters, Sees sees) {
  note_traffic();
  Oid caller = InvalidOid;
  int security = 0;
  GetUserIdAndSecContext(&caller, &security);
  SetUserIdAndSecContext(owner_of_tables(), security | SECURITY_LOCAL_USERID_CHANGE);
  const int settings = NewGUCNestLevel();
  set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET, PGC_S_SESSION,
                    GUC_ACTION_SAVE, true, 0, false);

  MemoryContext context = CurrentMemoryContext;
  SPI_connect();
  if (query.plan == nullptr) {
    prepare(query, parameters.size());
  }
  Columns arguments{parameters};
  std::array<char, Columns::kMax> nulls{};
  std::transform(arguments.nulls.begin(), arguments.nulls.end(), nulls.begin(),
                 [](bool is_null) { return is_null ? 'n' : ' '; });
  Snapshot snapshot =
      sees == Sees::latest && IsolationUsesXactSnapshot() ? GetLatestSnapshot() : InvalidSnapshot;
  const int status = SPI_execute_snapshot(query.plan, arguments.values.data(), nulls.data(),
                                          snapshot, InvalidSnapshot, false, true, 0);
  if (status < 0) {
    elog(ERROR, "could not run \"%s\": %s", query.sql, SPI_result_code_string(status));
  }
  const Rows rows = copy_result(context);
  SPI_finish();

  AtEOXact_GUC(true, settings);
  SetUserIdAndSecContext(caller, security);
  return rows;
}

}  // namespace idem::store
