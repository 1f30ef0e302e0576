// A setting is a trigger that does nothing: UPDATE OF names its column, and its one argument is a
// JSON object. So it follows a rename, is dumped with its table, and is dropped with it.
#include "base/function.hpp"
#include "base/privileges.hpp"
#include "rows/machine.hpp"

extern "C" {
#include "access/relation.h"
#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "commands/trigger.h"
#include "utils/rel.h"
#include "utils/syscache.h"
}

namespace idem::rows {
namespace {

Oid trigger_function(const char *name) {
  return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(name),
                         PointerGetDatum(buildoidvector(nullptr, 0)),
                         ObjectIdGetDatum(get_namespace_oid(kSchema, false)));
}

std::span<Trigger> triggers_of(Relation relation) {
  const TriggerDesc *triggers = relation->trigdesc;
  return triggers == nullptr ? std::span<Trigger>{}
                             : std::span{triggers->triggers, size_t(triggers->numtriggers)};
}

template <typename T>
void append_setting(std::span<T> &items, const T &item) {
  const auto longer = allocate<T>(items.size() + 1);
  *std::copy(items.begin(), items.end(), longer.begin()) = item;
  items = longer;
}

// Anyone can attach the trigger function to a table of theirs, so no setting is taken on trust.
bool apply_setting(Table &table, const Column &column, const JsonbValue &setting) {
  const JsonbValue named = member_of(setting, "kind");
  const std::string_view kind = named.type == jbvString ? string_in(named) : "";
  if (kind == "version") {
    table.version = &column;
    return is_integer_type(column.type);
  }
  if (kind == "soft_delete") {
    table.marker =
        describe_marker(column, text_member(setting, "live"), text_member(setting, "deleted"));
    return true;
  }
  if (kind == "machine") {
    append_setting(table.machines, read_machine(column, setting));
    return true;
  }
  const char *after = text_member(setting, "after_microseconds");
  const Redrive redrive{&column, text_member(setting, "id"), text_member(setting, "state"),
                        text_member(setting, "topic"), after != nullptr ? pg_strtoint64(after) : 0};
  append_setting(table.redrives, redrive);
  return kind == "redrive" && redrive.id != nullptr && redrive.state != nullptr &&
         redrive.topic != nullptr && redrive.after > 0;
}

void read_own_settings(Table &table, Relation holder) {
  const Oid setting_function = trigger_function("setting");
  // A copy, since reading the catalogs can rebuild the relation's own.
  const TriggerDesc *triggers = CopyTriggerDesc(holder->trigdesc);
  for (int i = 0; triggers != nullptr && i < triggers->numtriggers; ++i) {
    const Trigger &trigger = triggers->triggers[i];
    if (trigger.tgfoid != setting_function) {
      continue;
    }
    if (trigger.tgnattr != 1 || trigger.tgnargs != 1 ||
        !apply_setting(
            table, table.column(get_attname(RelationGetRelid(holder), trigger.tgattr[0], false)),
            json_root(DirectFunctionCall1(jsonb_in, CStringGetDatum(trigger.tgargs[0]))))) {
      ereport(
          ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
          errmsg("trigger \"%s\" on table %s is not a valid setting", trigger.tgname, table.name),
          errhint("Drop the trigger, and make the setting with its own function."));
    }
  }
}

}  // namespace

Marker describe_marker(const Column &column, const char *live, const char *deleted) {
  if (live != nullptr) {
    const Around typed{.after = cast_to(column.type)};
    const char *live_value = typed(quote_literal_cstr(live));
    const char *deleted_value = deleted != nullptr ? typed(quote_literal_cstr(deleted)) : "NULL";
    return {&column,    Marker::Kind::coded, live, column.equals(live_value),
            live_value, deleted_value};
  }
  if (column.type == BOOLOID) {
    const char *test = psprintf("%s IS NOT TRUE", column.quoted);
    return {&column, Marker::Kind::boolean, nullptr, test, "false", "true"};
  }
  const char *test = psprintf("%s IS NULL", column.quoted);
  return {&column, Marker::Kind::timestamp, nullptr, test, "NULL", "pg_catalog.clock_timestamp()"};
}

bool Marker::is_live(Value value) const {
  if (kind != Kind::coded) {
    return value.isnull || (kind == Kind::boolean && !DatumGetBool(value.value));
  }
  const Datum live =
      OidInputFunctionCall(column->input, pstrdup(live_code), column->input_parameter, -1);
  return !value.isnull &&
         strcmp(canonical_text(column->type, value.value), canonical_text(column->type, live)) == 0;
}

void read_settings(Table &table, Relation relation, const List *ancestors) {
  read_own_settings(table, relation);
  for (int i = 0; ancestors != NIL && i < list_length(ancestors); ++i) {
    Relation ancestor = relation_open(list_nth_oid(ancestors, i), AccessShareLock);
    read_own_settings(table, ancestor);
    relation_close(ancestor, AccessShareLock);
  }
  const Oid version_function = trigger_function("raise_version");
  table.version_trigger = TRIGGER_DISABLED;
  for (const Trigger &trigger : triggers_of(relation)) {
    if (trigger.tgfoid == version_function) {
      table.version_trigger = trigger.tgenabled;
    }
  }
}

IDEM_FUNCTION(idem_setting) {
  return PointerGetDatum(nullptr);
}

}  // namespace idem::rows
