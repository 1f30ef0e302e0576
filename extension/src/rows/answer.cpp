#include "rows/answer.hpp"

#include "base/durability.hpp"
#include "base/errors.hpp"
#include "base/function.hpp"
#include "rows/version.hpp"

namespace idem::rows {
namespace {

Datum row_as_json(const Target &target, Row row) {
  auto *members = static_cast<JsonbPair *>(palloc(target.table.columns.size() * sizeof(JsonbPair)));
  size_t count = 0;
  for (const Column *column : target.table.sorted_columns) {
    if (target.can_read(*column)) {
      members[count++] = json_member(column->name, json_of(*column, row[column->position]));
    }
  }
  JsonbValue object = sorted_object({members, count});
  return JsonbPGetDatum(JsonbValueToJsonb(&object));
}

}  // namespace

std::array<Value, 3> answer_columns(const Target &target, const Answer &answer) {
  std::array columns{text_value(answer.outcome), kNull, kNull};
  if (answer.row != nullptr) {
    if (target.table.version != nullptr && target.can_read(*target.table.version)) {
      columns[1] = value_of(Int64GetDatum(version_of(target.table, answer.row)));
    }
    columns[2] = value_of(row_as_json(target, answer.row));
  }
  return columns;
}

Datum reply_to_read(FunctionCallInfo fcinfo, const Target &target, const Answer &answer) {
  const bool or_fail = Arguments{fcinfo}.flag(fcinfo->nargs - 1, "or_fail");
  if (or_fail && answer.failure != nullptr) {
    fail_outcome(get_func_name(fcinfo->flinfo->fn_oid), answer.outcome,
                 psprintf("%s %s.", name_row(target), answer.failure));
  }
  const auto [outcome, version, data] = answer_columns(target, answer);
  return single_row(fcinfo, {outcome, version, data});
}

Datum reply(FunctionCallInfo fcinfo, const Target &target, const Answer &answer) {
  // "exists" and "missing" lock no row, but tell a retry that its first try is done.
  if (answer.failure == nullptr) {
    await_durable_at_commit();
  }
  return reply_to_read(fcinfo, target, answer);
}

}  // namespace idem::rows
