#include "rows/spelling.hpp"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_enum.h"
#include "parser/parse_coerce.h"
#include "parser/parse_type.h"
#include "utils/catcache.h"
#include "utils/syscache.h"
}

namespace idem::rows {
namespace {

const char *kind_of_type(Oid type) {
  if (type == INT2OID || type == INT4OID || type == INT8OID || type == NUMERICOID) {
    return "number";
  }
  if (type == UUIDOID) {
    return "uuid";
  }
  if (TypeCategory(type) == TYPCATEGORY_STRING) {
    return "text";
  }
  // Not format_type, which depends on the session's settings.
  HeapTuple tuple = typeidType(type);
  const char *kind = psprintf("type %s", typeTypeName(tuple));
  ReleaseSysCache(tuple);
  return kind;
}

void add_labels(Array<std::string_view> &spellings, size_t place, Oid type) {
  CatCList *labels = SearchSysCacheList1(ENUMTYPOIDNAME, ObjectIdGetDatum(type));
  for (int i = 0; i < labels->n_members; ++i) {
    const auto *label = reinterpret_cast<Form_pg_enum>(GETSTRUCT(&labels->members[i]->tuple));
    spellings.add(psprintf("%zu label %s", place, NameStr(label->enumlabel)));
  }
  ReleaseSysCacheList(labels);
}

}  // namespace

Spellings spellings_of(std::span<const Column *const> key) {
  Array<std::string_view> spellings;
  for (size_t place = 0; place < key.size(); ++place) {
    if (type_is_enum(key[place]->type)) {
      add_labels(spellings, place, key[place]->type);
    } else {
      spellings.add(psprintf("%zu %s", place, kind_of_type(key[place]->type)));
    }
  }
  std::sort(spellings.begin(), spellings.end());
  return {spellings.begin(), spellings.size()};
}

bool keeps_names(Spellings current, Spellings earlier) {
  const auto has = [&](std::string_view spelling) {
    return std::binary_search(current.begin(), current.end(), spelling);
  };
  return std::all_of(earlier.begin(), earlier.end(), [&](std::string_view spelling) {
    // Numbers, UUIDs and labels read the same once their column is text.
    const size_t kind = spelling.find(' ') + 1;
    return has(spelling) || (!spelling.substr(kind).starts_with("type ") &&
                             has(psprintf("%stext", c_string(spelling.substr(0, kind)))));
  });
}

}  // namespace idem::rows
