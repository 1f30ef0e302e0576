#include "base/function.hpp"

extern "C" {
#include "access/htup_details.h"
#include "utils/tuplestore.h"
#include "utils/typcache.h"
}

namespace idem {
namespace {

void check_width(TupleDesc descriptor, size_t columns) {
  if (static_cast<size_t>(descriptor->natts) != columns) {
    ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
            errmsg("function is declared with %d result columns but returns %zu", descriptor->natts,
                   columns),
            errhint("Run ALTER EXTENSION idem UPDATE."));
  }
}

HeapTuple form_checked(TupleDesc descriptor, std::span<const Value> columns) {
  check_width(descriptor, columns.size());
  Columns row{columns};
  return heap_form_tuple(descriptor, row.values.data(), row.nulls.data());
}

const ReturnSetInfo &result_of(FunctionCallInfo fcinfo) {
  return *reinterpret_cast<ReturnSetInfo *>(fcinfo->resultinfo);
}

}  // namespace

Columns::Columns(std::span<const Value> columns) {
  if (columns.size() > kMax) {
    elog(ERROR, "too many columns: %zu", columns.size());
  }
  for (size_t i = 0; i < columns.size(); ++i) {
    values[i] = columns[i].value;
    nulls[i] = columns[i].isnull;
  }
}

// The executor takes a set-returning function's plain return for a set of one.
Datum single_row(FunctionCallInfo fcinfo, std::initializer_list<Value> columns) {
  Oid type = get_fn_expr_rettype(fcinfo->flinfo);
  if (!OidIsValid(type)) {
    type = get_func_rettype(fcinfo->flinfo->fn_oid);
  }
  TupleDesc descriptor = lookup_rowtype_tupdesc(type, -1);
  HeapTuple tuple = form_checked(descriptor, columns);
  ReleaseTupleDesc(descriptor);
  return HeapTupleGetDatum(tuple);
}

void begin_rows(FunctionCallInfo fcinfo) {
  InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
}

void add_row(FunctionCallInfo fcinfo, std::span<const Value> columns) {
  const ReturnSetInfo &result = result_of(fcinfo);
  check_width(result.setDesc, columns.size());
  Columns row{columns};
  tuplestore_putvalues(result.setResult, result.setDesc, row.values.data(), row.nulls.data());
}

HeapTuple form_row(FunctionCallInfo fcinfo, std::span<const Value> columns) {
  return form_checked(result_of(fcinfo).setDesc, columns);
}

void add_row(FunctionCallInfo fcinfo, HeapTuple row) {
  tuplestore_puttuple(result_of(fcinfo).setResult, row);
}

}  // namespace idem
