// idem_insert: insert, or get the row that is there.
#include "base/attempt.hpp"
#include "base/function.hpp"
#include "rows/guard.hpp"
#include "rows/insert_effects.hpp"

extern "C" {
#include "utils/array.h"
#include "utils/rls.h"
}

namespace idem::rows {
namespace {

// The fields that a name[] parameter lists.
Fields named_fields(const Table &table, Fields fields, Datum names, const char *parameter) {
  Datum *values = nullptr;
  bool *nulls = nullptr;
  int count = 0;
  deconstruct_array(DatumGetArrayTypeP(names), NAMEOID, NAMEDATALEN, false, TYPALIGN_CHAR, &values,
                    &nulls, &count);
  const Fields named = allocate<Field>(count);
  for (int i = 0; i < count; ++i) {
    const char *name = nulls[i] ? "" : NameStr(*DatumGetName(values[i]));
    const Field *field = find_field(fields, &table.column(name));
    if (field == nullptr) {
      ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
              errmsg("%s names column \"%s\", which fields does not give", parameter, name),
              errhint("Add it to fields, or take it out of %s.", parameter));
    }
    named[i] = *field;
  }
  return named;
}

Fields split_fields(Fields fields, const UniqueIndex &index, bool inside) {
  const Fields kept = allocate<Field>(fields.size());
  return {kept.begin(), std::copy_if(fields.begin(), fields.end(), kept.begin(), [&](Field field) {
            return index.has(field.column) == inside;
          })};
}

bool is_index_on(Fields fields, const UniqueIndex &index) {
  return covers(fields, index) && std::all_of(fields.begin(), fields.end(),
                                              [&](Field field) { return index.has(field.column); });
}

[[noreturn]] void fail_unique_by(const Table &table, Fields fields, const char *problem) {
  const bool has_null = std::any_of(table.unique_indexes.begin(), table.unique_indexes.end(),
                                    [&](const UniqueIndex &index) {
                                      UniqueIndex lenient = index;
                                      lenient.nulls_are_equal = true;
                                      return !covers(fields, index) && covers(fields, lenient);
                                    });
  ereport(ERROR,
          errcode(has_null ? ERRCODE_NULL_VALUE_NOT_ALLOWED : ERRCODE_INVALID_PARAMETER_VALUE),
          errmsg("%s unique index of table %s", problem, table.name),
          errhint("Give values other than null for the columns of one, and name them in unique_by. "
                  "The table has: %s.",
                  list_keys(table)));
  pg_unreachable();
}

// Indexes on the same columns count as one, as while a faulty one is being replaced.
const UniqueIndex &choose_index(const Table &table, Fields fields, Value unique_by) {
  const Fields given =
      unique_by.isnull ? fields : named_fields(table, fields, unique_by.value, "unique_by");
  const UniqueIndex *chosen = nullptr;
  for (const UniqueIndex &index : table.unique_indexes) {
    if (!(unique_by.isnull ? covers(given, index) : is_index_on(given, index))) {
      continue;
    }
    if (chosen == nullptr) {
      chosen = &index;
    } else if (!is_index_on(split_fields(given, *chosen, true), index)) {
      fail_unique_by(table, {}, "fields cover more than one");
    }
  }
  if (chosen == nullptr) {
    fail_unique_by(table, given, unique_by.isnull ? "fields cover no" : "unique_by matches no");
  }
  return *chosen;
}

Row try_insert(const Target &target, Fields fields, bool yields_to_any_index) {
  Statement sql{target.table};
  sql << "INSERT INTO " << target.table.name;
  for (const Field &field : fields) {
    sql << (&field == fields.data() ? " (" : ", ") << field.column->quoted;
  }
  for (const Field &field : fields) {
    sql << (&field == fields.data() ? ") VALUES (" : ", ") << field;
  }
  sql << ") ON CONFLICT";
  if (!yields_to_any_index) {
    for (const IndexPart &part : target.index->parts) {
      sql << (&part == target.index->parts.data() ? " (" : ", ") << part.element;
    }
    sql << ") WHERE " << target.index->predicate;
  }
  add_returning(sql << " DO NOTHING", target);
  return run_for_row(sql, target);
}

// Not a cancel, a conflict or a server in trouble.
bool is_refusal(const ErrorData &error) {
  constexpr std::array kOthers{ERRCODE_TRANSACTION_ROLLBACK, ERRCODE_INSUFFICIENT_RESOURCES,
                               ERRCODE_OPERATOR_INTERVENTION, ERRCODE_SYSTEM_ERROR,
                               ERRCODE_INTERNAL_ERROR};
  return std::ranges::find(kOthers, ERRCODE_TO_CATEGORY(error.sqlerrcode)) == kOthers.end();
}

struct Insertion {
  Row row = nullptr;
  // A trigger that let the first call through may refuse its repeat, as for want of funds.
  ErrorData *refusal = nullptr;
};

// Leaves no trace unless there is a row.
Insertion insert_or_undo(const Target &target, Fields fields, bool yields_to_any_index) {
  Row row = nullptr;
  const auto insert = [&] {
    row = try_insert(target, fields, yields_to_any_index);
    return row != nullptr;
  };
  if (!has_effects_before_insert(target.table)) {
    insert();
    return {row};
  }
  ErrorData *refusal = attempt(insert, is_refusal);
  return {refusal == nullptr ? row : nullptr, refusal};
}

// The row that keeps the new one out of an index on the key's columns.
Found find_twin(Target target, Fields compared) {
  for (const UniqueIndex &index : target.table.unique_indexes) {
    target.index = &index;
    if (is_index_on(target.key, index)) {
      const Found found = find_row(target, RowLock::none, compared);
      if (found.is_live || (found.row != nullptr && !target.is_unique_if_live())) {
        return found;
      }
    }
  }
  return {};
}

// An index over live rows does not see a row that starts out deleted, so a repeat would add
// another.
void require_indexed(const Target &target, Row row) {
  const Marker &marker = target.table.marker;
  if (target.is_unique_if_live() && target.can_read(*marker.column) &&
      !marker.is_live(row[marker.column->position])) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("cannot insert a soft-deleted row by a key that is unique only among live rows"),
            errdetail("%s would not be live.", name_row(target)),
            errhint("Give column \"%s\" its live value, in fields or as its default.",
                    marker.column->name.data()));
  }
}

Answer insert_or_get(const Target &target, Fields fields, Fields compared) {
  for (int round = 0; round < kMostRounds; ++round) {
    // A racing twin can collide in any unique index, so the first round yields to them all. If
    // there is no twin after all, the next one raises the violation.
    const auto [row, refusal] =
        insert_or_undo(target, fields, round == 0 && !target.table.has_deferrable_index);
    if (row != nullptr) {
      require_indexed(target, row);
      return {"applied", row};
    }
    if (const Found twin = find_twin(target, compared); twin.row != nullptr) {
      return !twin.is_live ? Answer{"mismatch", nullptr, "has the key of a soft-deleted row"}
             : twin.agrees ? Answer{"exists", twin.row}
                           : Answer{"mismatch", nullptr, "exists with other values"};
    }
    if (refusal != nullptr) {
      ReThrowError(refusal);
    }
  }
  if (check_enable_rls(target.table.oid, InvalidOid, true) != RLS_ENABLED) {
    fail_unwritten(target);
  }
  return {"mismatch", nullptr, "has the key of a row that row security hides"};
}

// For messages, which should not repeat every field.
Datum key_as_json(Fields key, Datum fields) {
  const auto members = allocate<JsonbPair>(key.size());
  std::transform(key.begin(), key.end(), members.begin(), [&](const Field &field) {
    return json_member(field.column->name, member_of(json_root(fields), field.column->name));
  });
  JsonbValue object = sorted_object(members);
  return JsonbPGetDatum(JsonbValueToJsonb(&object));
}

}  // namespace

IDEM_FUNCTION(idem_insert) {
  const Arguments arguments{fcinfo};
  Target target = open_table(arguments);
  const Datum given = JsonbPGetDatum(DatumGetJsonbP(arguments.required(1, "fields")));
  const Fields fields = read_fields(target.table, given, "fields", Purpose::store);
  target.index = &choose_index(target.table, fields, arguments.value(2));
  target.key = split_fields(fields, *target.index, true);
  target.key_json = key_as_json(target.key, given);
  // The index has its own say on the key's columns: it may ignore their case.
  const Fields compared = arguments.is_null(3)
                              ? split_fields(fields, *target.index, false)
                              : named_fields(target.table, fields, PG_GETARG_DATUM(3), "compare");
  return reply(fcinfo, target, insert_or_get(target, fields, compared));
}

}  // namespace idem::rows
