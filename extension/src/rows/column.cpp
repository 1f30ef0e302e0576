#include "rows/column.hpp"

extern "C" {
#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_operator.h"
#include "utils/ruleutils.h"
#include "utils/syscache.h"
#include "utils/typcache.h"
}

namespace idem::rows {
namespace {

// The fixed part of a catalog row.
template <typename Form>
Form catalog_row(int cache, Oid oid) {
  HeapTuple tuple = SearchSysCache1(cache, ObjectIdGetDatum(oid));
  if (!HeapTupleIsValid(tuple)) {
    elog(ERROR, "cache %d has no object %u", cache, oid);
  }
  const Form row = *reinterpret_cast<Form *>(GETSTRUCT(tuple));
  ReleaseSysCache(tuple);
  return row;
}

const char *collate_clause(Oid collation) {
  const auto row = catalog_row<FormData_pg_collation>(COLLOID, collation);
  return psprintf(" COLLATE %s", quote_qualified_identifier(get_namespace_name(row.collnamespace),
                                                            NameStr(row.collname)));
}

// A type without an equality, such as json or point, is compared in a form that has one.
Around default_equality(const Column &column) {
  const Oid equality = lookup_type_cache(column.type, TYPECACHE_EQ_OPR)->eq_opr;
  if (OidIsValid(equality)) {
    return comparison(column, {}, column.type, equality, column.collation);
  }
  const Oid form = column.type == JSONOID ? JSONBOID : TEXTOID;
  return comparison(column, {.after = cast_to(form)}, form,
                    lookup_type_cache(form, TYPECACHE_EQ_OPR)->eq_opr, column.collation);
}

}  // namespace

// format_type would not do: it writes bpchar as "character", which means character(1).
const char *cast_to(Oid type) {
  const auto row = catalog_row<FormData_pg_type>(TYPEOID, type);
  return psprintf("::%s", quote_qualified_identifier(get_namespace_name(row.typnamespace),
                                                     NameStr(row.typname)));
}

Around comparison(const Column &column, Around function, Oid result, Oid equality, Oid collation) {
  const auto row = catalog_row<FormData_pg_operator>(OPEROID, equality);
  // With operands of exactly its own type, no other operator of that schema is a better match.
  if (result != row.oprleft && get_typtype(row.oprleft) != TYPTYPE_PSEUDO) {
    function.after = psprintf("%s%s", function.after, cast_to(row.oprleft));
  }
  const bool collated =
      OidIsValid(collation) && OidIsValid(column.collation) &&
      (collation != DEFAULT_COLLATION_OID || column.collation != DEFAULT_COLLATION_OID);
  const char *operand =
      column.is_domain ? psprintf("%s%s", column.quoted, cast_to(column.type)) : column.quoted;
  return {psprintf("%s OPERATOR(%s.%s) %s(", function(operand),
                   quote_identifier(get_namespace_name(row.oprnamespace)), NameStr(row.oprname),
                   function.before),
          psprintf("%s)%s", collated ? collate_clause(collation) : "", function.after)};
}

Column describe_column(const FormData_pg_attribute &attribute, int position) {
  Column column{};
  const char *name = pstrdup(NameStr(attribute.attname));
  column.name = name;
  column.quoted = quote_identifier(name);
  column.number = attribute.attnum;
  column.position = position;
  column.not_null = attribute.attnotnull;
  column.typmod = attribute.atttypmod;
  column.type = getBaseTypeAndTypmod(attribute.atttypid, &column.typmod);
  column.is_domain = column.type != attribute.atttypid;
  column.collation = attribute.attcollation;
  bool is_varlena = false;
  getTypeInputInfo(column.type, &column.input, &column.input_parameter);
  getTypeOutputInfo(column.type, &column.output, &is_varlena);
  column.equals = default_equality(column);
  return column;
}

}  // namespace idem::rows
