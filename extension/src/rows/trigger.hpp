// What the row triggers share.
#pragma once

#include "rows/table.hpp"

extern "C" {
#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "commands/trigger.h"
#include "utils/guc.h"
#include "utils/rel.h"
#include "utils/rls.h"
}

namespace idem::rows {

// `kind` is the TRIGGER_EVENT_ROW and TRIGGER_EVENT_BEFORE bits that the function is written for.
inline const TriggerData &trigger_call(FunctionCallInfo fcinfo, TriggerEvent kind) {
  const auto *call = reinterpret_cast<TriggerData *>(fcinfo->context);
  if (!CALLED_AS_TRIGGER(fcinfo) ||
      (call->tg_event & (TRIGGER_EVENT_ROW | TRIGGER_EVENT_TIMINGMASK)) != kind) {
    ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
            errmsg("function %s was called by the wrong kind of trigger",
                   get_func_name(fcinfo->flinfo->fn_oid)),
            errhint("Leave it to the idem functions to create its triggers."));
  }
  return *call;
}

// A restore is known by the settings that every dump begins with.
inline bool is_restoring() {
  return !check_function_bodies && !row_security && namespace_search_path[0] == '\0';
}

// A row as a trigger gets it.
struct TriggerRow {
  const Table &table;
  TupleDesc descriptor;
  HeapTuple tuple;

  [[nodiscard]] Value operator[](const Column &column) const {
    Value value{};
    value.value = heap_getattr(tuple, column.number, descriptor, &value.isnull);
    return value;
  }
  [[nodiscard]] bool is_live() const {
    return table.marker.column == nullptr || table.marker.is_live((*this)[*table.marker.column]);
  }
};

inline TriggerRow row_of(const TriggerData &call, HeapTuple tuple) {
  return {describe(RelationGetRelid(call.tg_relation)), RelationGetDescr(call.tg_relation), tuple};
}

}  // namespace idem::rows
