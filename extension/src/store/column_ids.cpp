#include "store/column_ids.hpp"

#include "store/query.hpp"

namespace idem::store {

ColumnId column_id(int64 pointer, int64 fresh) {
  static Query find{"SELECT id, xmin FROM idem.column_id WHERE col::int8 = $1 LIMIT 1", {INT8OID}};
  const Value column = value_of(Int64GetDatum(pointer));
  if (const Rows found = run(find, {column}); found.count > 0) {
    return {DatumGetInt64(found.at(0, 0).value),
            !TransactionIdIsCurrentTransactionId(DatumGetTransactionId(found.at(0, 1).value))};
  }
  static Query insert{"INSERT INTO idem.column_id (col, id) VALUES ($1::idem.column_pointer, $2)",
                      {INT8OID, INT8OID}};
  run(insert, {column, value_of(Int64GetDatum(fresh))});
  return {fresh, false};
}

}  // namespace idem::store
