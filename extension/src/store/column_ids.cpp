#include "store/column_ids.hpp"

#include "store/query.hpp"

extern "C" {
#include "utils/array.h"
}

namespace idem::store {
namespace {

Value pointer_array(std::span<const ColumnPointer> pointers) {
  ArrayBuildState *array = initArrayResult(INT8OID, CurrentMemoryContext, false);
  for (const ColumnPointer pointer : pointers) {
    accumArrayResult(array, Int64GetDatum(pointer.bits), false, INT8OID, CurrentMemoryContext);
  }
  return value_of(makeArrayResult(array, CurrentMemoryContext));
}

std::span<const ColumnPointer> pointers_in(Datum datum) {
  ArrayType *array = DatumGetArrayTypeP(datum);
  if (ARR_HASNULL(array)) {
    elog(ERROR, "idem.column_id has a null in a key");
  }
  return {reinterpret_cast<const ColumnPointer *>(ARR_DATA_PTR(array)),
          static_cast<size_t>(ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)))};
}

Value text_array(std::span<const std::string_view> texts) {
  ArrayBuildState *array = initArrayResult(TEXTOID, CurrentMemoryContext, false);
  for (const std::string_view text : texts) {
    accumArrayResult(array, text_value(text).value, false, TEXTOID, CurrentMemoryContext);
  }
  return value_of(makeArrayResult(array, CurrentMemoryContext));
}

std::span<const std::string_view> texts_in(Datum datum) {
  Datum *elements = nullptr;
  int count = 0;
  deconstruct_array(DatumGetArrayTypeP(datum), TEXTOID, -1, false, TYPALIGN_INT, &elements, nullptr,
                    &count);
  auto *texts = static_cast<std::string_view *>(palloc(count * sizeof(std::string_view)));
  std::transform(elements, elements + count, texts, bytes_of);
  return {texts, static_cast<size_t>(count)};
}

}  // namespace

std::span<const ColumnId> find_column_ids(std::span<const ColumnPointer> columns) {
  static Query find{
      "SELECT col, id, key, spellings FROM idem.column_id WHERE col::int8 = ANY ($1) ORDER BY id",
      {INT8ARRAYOID}};
  const Rows found = run(find, {pointer_array(columns)});
  auto *entries = static_cast<ColumnId *>(palloc(found.count * sizeof(ColumnId)));
  for (uint64 i = 0; i < found.count; ++i) {
    entries[i] = {{DatumGetInt64(found.at(i, 0).value)},
                  DatumGetInt64(found.at(i, 1).value),
                  pointers_in(found.at(i, 2).value),
                  texts_in(found.at(i, 3).value)};
  }
  return {entries, static_cast<size_t>(found.count)};
}

void add_column_id(const ColumnId &entry) {
  static Query insert{
      "INSERT INTO idem.column_id (col, id, key, spellings) "
      "VALUES ($1::idem.column_pointer, $2, $3::idem.column_pointer[], $4)",
      {INT8OID, INT8OID, INT8ARRAYOID, TEXTARRAYOID}};
  run(insert, {value_of(Int64GetDatum(entry.column.bits)), value_of(Int64GetDatum(entry.id)),
               pointer_array(entry.key), text_array(entry.spellings)});
}

void remove_column_id(const ColumnId &entry) {
  static Query remove{"DELETE FROM idem.column_id WHERE col::int8 = $1 AND id = $2",
                      {INT8OID, INT8OID}};
  run(remove, {value_of(Int64GetDatum(entry.column.bits)), value_of(Int64GetDatum(entry.id))});
}

void void_spellings(std::span<const ColumnPointer> columns) {
  static Query update{"UPDATE idem.column_id SET spellings = '{}' WHERE key::int8[] && $1",
                      {INT8ARRAYOID}};
  run(update, {pointer_array(columns)});
}

}  // namespace idem::store
