// Keeps redrives right when rows come or go without a row trigger: by TRUNCATE, DROP, or attaching
// and detaching partitions.
#include "base/arguments.hpp"
#include "base/function.hpp"
#include "base/privileges.hpp"
#include "rows/ddl.hpp"
#include "rows/identity.hpp"
#include "rows/redrives.hpp"

extern "C" {
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "utils/acl.h"
}

namespace idem::rows {
namespace {

// The partitioned table that a command gives a partition or takes one from, or null.
const RangeVar *repartitioned_by(const Node *command) {
  if (IsA(command, CreateStmt)) {
    const auto *create = reinterpret_cast<const CreateStmt *>(command);
    return create->partbound != nullptr ? static_cast<RangeVar *>(linitial(create->inhRelations))
                                        : nullptr;
  }
  const auto *alter = reinterpret_cast<const AlterTableStmt *>(command);
  if (!IsA(command, AlterTableStmt) || alter->cmds == NIL) {
    return nullptr;
  }
  const AlterTableType type = static_cast<AlterTableCmd *>(linitial(alter->cmds))->subtype;
  return type == AT_AttachPartition || type == AT_DetachPartition ||
                 type == AT_DetachPartitionFinalize
             ? alter->relation
             : nullptr;
}

void follow_partitions(const Node *command) {
  const RangeVar *parent = repartitioned_by(command);
  const Oid oid = parent != nullptr ? RangeVarGetRelid(parent, AccessShareLock, true) : InvalidOid;
  if (!OidIsValid(oid) || get_rel_relkind(oid) != RELKIND_PARTITIONED_TABLE) {
    return;
  }
  const Table &table = describe(oid);
  for (const Redrive &redrive : table.redrives) {
    Statement sql;
    sql << "SELECT idem.watch_truncation(" << Parameter{REGCLASSOID, value_of(table.root)} << ", "
        << Parameter{TEXTOID, text_value(redrive.id)} << ")";
    sql.run();
    // A partition that was just created has no rows.
    if (!IsA(command, CreateStmt)) {
      restart_redrive(table.root, redrive.id);
    }
  }
}

void refuse_copy(const CreateTrigStmt &command) {
  if (std::string_view{strVal(llast(command.funcname))} == "setting") {
    const Datum name = DirectFunctionCall1(namein, CStringGetDatum(command.trigname));
    Statement sql;
    sql << "SELECT idem.refuse_copied_redrive(" << Parameter{NAMEOID, value_of(name)} << ")";
    sql.run();
  }
}

void follow_drops() {
  for (Row row : look_up("SELECT id, tbl FROM idem.dropped_redrives()")) {
    if (row[1].isnull) {
      stop_redrive(bytes_of(row[0].value));
    } else if (has_level(Level::app)) {
      restart_redrive(DatumGetObjectId(row[1].value), bytes_of(row[0].value));
    }
  }
}

}  // namespace

std::span<const Row> look_up(const char *catalog_query) {
  Oid caller = InvalidOid;
  int security = 0;
  GetUserIdAndSecContext(&caller, &security);
  SetUserIdAndSecContext(BOOTSTRAP_SUPERUSERID, security | SECURITY_LOCAL_USERID_CHANGE);
  Statement sql;
  const std::span<const Row> rows = (sql << catalog_query).run();
  SetUserIdAndSecContext(caller, security);
  return rows;
}

IDEM_FUNCTION(idem_follow_ddl) {
  if (!CALLED_AS_EVENT_TRIGGER(fcinfo)) {
    elog(ERROR, "idem.follow_ddl was not called by an event trigger");
  }
  // With its schema renamed the extension does nothing, and must not keep that from being undone.
  if (get_func_namespace(fcinfo->flinfo->fn_oid) != get_namespace_oid(kSchema, true)) {
    PG_RETURN_VOID();
  }
  const auto *call = reinterpret_cast<EventTriggerData *>(fcinfo->context);
  if (std::string_view{call->event} == "sql_drop") {
    follow_drops();
  } else if (IsA(call->parsetree, CreateTrigStmt)) {
    refuse_copy(*reinterpret_cast<const CreateTrigStmt *>(call->parsetree));
  } else {
    follow_partitions(call->parsetree);
    follow_names(*call);
  }
  PG_RETURN_VOID();
}

IDEM_FUNCTION(idem_follow_truncation) {
  const TriggerData &call = trigger_call(fcinfo, TRIGGER_EVENT_AFTER);
  if (call.tg_trigger->tgnargs == 1) {
    restart_redrive(RelationGetRelid(call.tg_relation), call.tg_trigger->tgargs[0]);
  }
  return PointerGetDatum(nullptr);
}

// (tbl, topic): whether the table's rows can be announced on the topic.
IDEM_FUNCTION(idem_check_announcing) {
  const Arguments arguments{fcinfo};
  const Oid oid = DatumGetObjectId(arguments.required(0, "tbl"));
  checked_topic(arguments.value(1), "topic");
  const Table &table = lock_and_describe(oid);
  require(Level::app, table.root_owner);
  identity_index(table);
  PG_RETURN_VOID();
}

IDEM_FUNCTION(idem_start_redrive) {
  const Arguments arguments{fcinfo};
  const Oid oid = DatumGetObjectId(arguments.required(0, "tbl"));
  if (pg_class_aclcheck(oid, GetUserId(), ACL_TRIGGER) != ACLCHECK_OK) {
    aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(oid));
  }
  restart_redrive(oid, arguments.identifier(1, "id"));
  PG_RETURN_VOID();
}

}  // namespace idem::rows
