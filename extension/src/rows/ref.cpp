#include "rows/ref.hpp"

#include "base/errors.hpp"
#include "base/function.hpp"
#include "base/privileges.hpp"
#include "keys/slot.hpp"
#include "rows/identity.hpp"
#include "store/records/record_table.hpp"

namespace idem::rows {
namespace {

// The scope is the column's id in hexadecimal, then the row's identity.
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
  const std::optional<store::StoredRecord> stored = store::find_committed(key);
  return stored && stored->expires_at > now() ? stored : std::nullopt;
}

}  // namespace

Ref::Ref(const Table &table, const Column &column, store::Space space, std::string_view ref)
    : table_{table}, space_{space}, ref_{ref} {
  require(Level::app);
  require_writable("spend a ref");
  column_id_ = lasting_id(table, column);
}

void Ref::add_condition(Statement &sql) const {
  sql << " AND idem.is_ref_unspent("
      << Parameter{CHAROID, value_of(CharGetDatum(static_cast<char>(space_)))} << ", "
      << Parameter{INT8OID, value_of(Int64GetDatum(column_id_))} << ", "
      << Parameter{TEXTOID, text_value(ref_)};
  for (const IndexPart &part : identity_index(table_).parts) {
    sql << ", " << part.column->quoted;
  }
  sql << ")";
}

store::RecordKey Ref::key_for(Row row) const {
  const auto read = [&](const Column &column) { return row[column.position]; };
  return ref_key(space_, column_id_, identity_of(table_, read), ref_);
}

std::optional<store::StoredRecord> Ref::find_use(Row row) const {
  const std::optional<store::StoredRecord> use = find_live_record(key_for(row));
  if (use) {
    await_durable(use->written_by);
  }
  return use;
}

void Ref::spend(Row row, Duration ttl, std::optional<Digest> request) const {
  keys::Slot slot = keys::take(key_for(row));
  // The server does not ask again after waiting for one who only locked the row.
  if (slot.live() != nullptr) {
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
    values[i - kFirstValue] = {get_fn_expr_argtype(fcinfo->flinfo, i), arguments.value(i)};
  }
  PG_RETURN_BOOL(!find_live_record(
      ref_key(static_cast<store::Space>(DatumGetChar(arguments.required(0, "space"))),
              DatumGetInt64(arguments.required(1, "column_id")), identity_text(values),
              arguments.identifier(2, "ref"))));
}

}  // namespace idem::rows
