#include "rows/ref.hpp"

#include "base/errors.hpp"
#include "base/function.hpp"
#include "base/privileges.hpp"
#include "keys/slot.hpp"
#include "rows/identity.hpp"
#include "store/records/record_table.hpp"

extern "C" {
#include "utils/inval.h"
}

namespace idem::rows {
namespace {

// The scope is the lineage's id in hexadecimal, then the row's identity.
store::RecordKey ref_key(store::Space space, int64 column_id, std::string_view row,
                         std::string_view ref) {
  constexpr size_t kIdDigits = 16;
  const auto scope = allocate<char>(kIdDigits + row.size());
  for (size_t i = 0; i < kIdDigits; ++i) {
    scope[i] = "0123456789abcdef"[static_cast<uint64>(column_id) >> 4 * (kIdDigits - 1 - i) & 15U];
  }
  std::copy(row.begin(), row.end(), scope.begin() + kIdDigits);
  return store::record_key(space, {scope.data(), scope.size()}, ref);
}

std::optional<store::StoredRecord> find_live_record(const store::RecordKey &key) {
  const std::optional<store::StoredRecord> stored = store::records().find_committed(key);
  return stored && stored->expires_at > now() ? stored : std::nullopt;
}

void add_partition_test(Statement &sql, const Lineage &lineage) {
  sql << "tableoid OPERATOR(pg_catalog.=) ANY (" << Parameter{OIDARRAYOID, lineage.partitions}
      << ")";
}

}  // namespace

Ref::Ref(const Target &target, const Column &column, store::Space space, std::string_view ref)
    : target_{target}, column_{column}, space_{space}, ref_{ref} {
  require(Level::app);
  require_writable("spend a ref");
  lineages_ = lineages_of(target.table, column);
}

bool Ref::depends_on(const Column &column) const {
  const std::span<const Column *> key = lineages_.front().key;
  return std::find(key.begin(), key.end(), &column) != key.end();
}

void Ref::add_condition(Statement &sql) const {
  for (const Lineage &lineage : lineages_) {
    sql << " AND (";
    if (!lineage.partitions.isnull) {
      add_partition_test(sql << "NOT ", lineage);
      sql << " OR ";
    }
    sql << "idem.is_ref_unspent("
        << Parameter{CHAROID, value_of(CharGetDatum(static_cast<char>(space_)))} << ", "
        << Parameter{INT8OID, value_of(Int64GetDatum(lineage.id))} << ", "
        << Parameter{TEXTOID, text_value(ref_)};
    for (const Column *part : lineage.key) {
      sql << ", " << part->quoted;
    }
    sql << "))";
  }
}

store::RecordKey Ref::key_for(const Lineage &lineage, Row row) const {
  const auto values = allocate<Parameter>(lineage.key.size());
  std::transform(lineage.key.begin(), lineage.key.end(), values.begin(), [&](const Column *part) {
    return Parameter{part->type, row[part->position]};
  });
  return ref_key(space_, lineage.id, identity_text(values), ref_);
}

bool Ref::covers_row(const Lineage &lineage) const {
  if (lineage.partitions.isnull) {
    return true;
  }
  Statement sql{target_.table};
  add_where_key(sql << "SELECT FROM " << target_.table.name, target_);
  add_partition_test(sql << " AND ", lineage);
  return !sql.run().empty();
}

std::optional<store::StoredRecord> Ref::find_use(std::span<const Lineage> lineages, Row row) const {
  for (const Lineage &lineage : lineages) {
    // No ref was ever spent under a key with a null, and an earlier key may have one by now.
    if (&lineage != &lineages.front() &&
        std::any_of(lineage.key.begin(), lineage.key.end(),
                    [&](const Column *part) { return row[part->position].isnull; })) {
      continue;
    }
    if (const auto use = find_live_record(key_for(lineage, row)); use && covers_row(lineage)) {
      await_durable(use->written_by);
      return use;
    }
  }
  return std::nullopt;
}

std::optional<store::StoredRecord> Ref::find_use(Row row) const {
  return find_use(lineages_, row);
}

// ATTACH PARTITION and CREATE INDEX CONCURRENTLY do not wait for writers, so a lineage may have
// appeared since the call began. The table's lock has kept its columns where they were.
bool Ref::has_unforeseen_use(Row row) const {
  AcceptInvalidationMessages();
  const Table &latest = describe(target_.table.oid);
  return &latest != &target_.table &&
         find_use(lineages_of(latest, latest.column(column_.name)), row);
}

void Ref::spend(Row row, Duration ttl, std::optional<Digest> request) const {
  const bool was_missed = has_unforeseen_use(row);
  keys::Slot slot = keys::take(key_for(lineages_.front(), row));
  // The server does not ask again after waiting for one who only locked the row.
  if (was_missed || slot.live() != nullptr) {
    ereport(
        ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
        errmsg("could not serialize access due to concurrent use of ref \"%s\"", c_string(ref_)),
        errhint("Try again."));
  }
  store::Record record = store::finished_record(ttl);
  record.request = request;
  keys::save(slot, record);
}

// (space, column id, ref, the row's identifying values...)
IDEM_FUNCTION(idem_is_ref_unspent) {
  constexpr int kFirstValue = 3;
  require(Level::app);
  const Arguments arguments{fcinfo};
  const auto values = allocate<Parameter>(fcinfo->nargs - kFirstValue);
  for (int i = kFirstValue; i < fcinfo->nargs; ++i) {
    if (arguments.is_null(i)) {
      PG_RETURN_BOOL(true);
    }
    values[i - kFirstValue] = {get_fn_expr_argtype(fcinfo->flinfo, i), arguments.value(i)};
  }
  PG_RETURN_BOOL(!find_live_record(
      ref_key(static_cast<store::Space>(DatumGetChar(arguments.required(0, "space"))),
              DatumGetInt64(arguments.required(1, "column_id")), identity_text(values),
              arguments.identifier(2, "ref"))));
}

}  // namespace idem::rows
