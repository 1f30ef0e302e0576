#include "rows/values.hpp"

extern "C" {
#include "access/htup_details.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/json.h"
#include "utils/numeric.h"
}

namespace idem::rows {
namespace {

// A polymorphic function reads its first argument's type from the call's expression.
FmgrInfo polymorphic(Oid function, Oid type) {
  FmgrInfo info;
  fmgr_info(function, &info);
  List *arguments = lappend(NIL, makeNullConst(type, -1, InvalidOid));
  info.fn_expr = reinterpret_cast<Node *>(
      makeFuncExpr(function, type, arguments, InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL));
  return info;
}

// As text, 1.5 would be 15 where lc_monetary puts a point between thousands.
Datum money_of(const JsonbValue &number) {
  return DirectFunctionCall1(numeric_cash, NumericGetDatum(number.val.numeric));
}

// InvalidOid unless the type is a composite. The server would drop an unknown field silently.
Oid field_type(Oid type, std::string_view name) {
  const Oid relation = OidIsValid(type) ? get_typ_typrelid(getBaseType(type)) : InvalidOid;
  const bool can_be_name = name.size() < NAMEDATALEN;
  const AttrNumber number = get_attnum(relation, can_be_name ? c_string(name) : "");
  if (OidIsValid(relation) && number <= InvalidAttrNumber) {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
            errmsg("type %s has no field \"%s\"", format_type_be(type), c_string(name)),
            errhint("Write a field's name as it is stored: in its own case, without quotes."));
  }
  return get_atttype(relation, number);
}

// The server reads a container's numbers as text, so each becomes the text that its type takes.
JsonbValue with_numbers_as_text(Oid declared, const JsonbValue &json) {
  check_stack_depth();
  const Oid type = OidIsValid(declared) ? getBaseType(declared) : InvalidOid;
  if (json.type == jbvNumeric && type == MONEYOID) {
    return json_string(DatumGetCString(DirectFunctionCall1(cash_out, money_of(json))));
  }
  if (json.type == jbvNumeric && is_integer_type(type)) {
    return json_string(numeric_normalize(json.val.numeric));
  }
  if (json.type != jbvBinary) {
    return json;
  }
  const bool has_names = is_object(json);
  // The inner arrays of one with several dimensions arrive here with the element's type.
  const Oid element = type_is_array(type) ? get_element_type(type) : type;
  JsonbParseState *state = nullptr;
  pushJsonbValue(&state, has_names ? WJB_BEGIN_OBJECT : WJB_BEGIN_ARRAY, nullptr);
  for_each_member(json, [&](std::string_view name, const JsonbValue &member) {
    JsonbValue key = json_string(name);
    JsonbValue value =
        with_numbers_as_text(has_names ? field_type(element, name) : element, member);
    if (has_names) {
      pushJsonbValue(&state, WJB_KEY, &key);
    }
    pushJsonbValue(&state, has_names ? WJB_VALUE : WJB_ELEM, &value);
  });
  return json_root(JsonbPGetDatum(JsonbValueToJsonb(
      pushJsonbValue(&state, has_names ? WJB_END_OBJECT : WJB_END_ARRAY, nullptr))));
}

// The server turns JSON into arrays and composites only as the fields of a record.
Value from_container(const Column &column, int32 typmod, const JsonbValue &json) {
  TupleDesc descriptor = CreateTemplateTupleDesc(1);
  TupleDescInitEntry(descriptor, 1, "value", column.type, typmod, 0);
  Value value = kNull;
  HeapTuple empty = heap_form_tuple(BlessTupleDesc(descriptor), &value.value, &value.isnull);
  JsonbPair member = json_member("value", with_numbers_as_text(column.type, json));
  JsonbValue object = sorted_object({&member, 1});
  FmgrInfo populate = polymorphic(F_JSONB_POPULATE_RECORD, RECORDOID);
  const Datum record = FunctionCall2(&populate, HeapTupleGetDatum(empty),
                                     JsonbPGetDatum(JsonbValueToJsonb(&object)));
  value.value = GetAttributeByNum(DatumGetHeapTupleHeader(record), 1, &value.isnull);
  return value;
}

const char *scalar_text(const Column &column, const JsonbValue &json) {
  if (json.type == jbvString) {
    return c_string(string_in(json));
  }
  if (json.type == jbvBool) {
    return json.val.boolean ? "true" : "false";
  }
  // Many encoders write 7 as 7.0.
  return is_integer_type(column.type)
             ? numeric_normalize(json.val.numeric)
             : DatumGetCString(DirectFunctionCall1(numeric_out, NumericGetDatum(json.val.numeric)));
}

Value from_json(const Column &column, JsonbValue json, Purpose purpose) {
  const int32 typmod = purpose == Purpose::store ? column.typmod : -1;
  if (json.type == jbvNull) {
    return kNull;
  }
  if (column.type == JSONBOID) {
    return value_of(JsonbPGetDatum(JsonbValueToJsonb(&json)));
  }
  if (column.type == JSONOID) {
    return text_value(json_text(json));
  }
  if (json.type == jbvBinary) {
    return from_container(column, typmod, json);
  }
  if (column.type == MONEYOID && json.type == jbvNumeric) {
    return value_of(money_of(json));
  }
  if (column.type == TEXTOID && json.type == jbvString) {
    return text_value(string_in(json));
  }
  return value_of(OidInputFunctionCall(column.input, const_cast<char *>(scalar_text(column, json)),
                                       column.input_parameter, typmod));
}

void name_column_in_error(void *column) {
  if (const Column *current = *static_cast<const Column **>(column)) {
    errcontext("value for column \"%s\"", current->name.data());
  }
}

JsonbValue json_number(Numeric number) {
  JsonbValue json{};
  json.type = jbvNumeric;
  json.val.numeric = number;
  return json;
}

const char *text_under_fixed_settings(Oid output, Datum value) {
  constexpr std::array<std::array<const char *, 2>, 7> kSettings{{{"DateStyle", "ISO, MDY"},
                                                                  {"IntervalStyle", "postgres"},
                                                                  {"TimeZone", "UTC"},
                                                                  {"bytea_output", "hex"},
                                                                  {"extra_float_digits", "1"},
                                                                  {"lc_monetary", "C"},
                                                                  {"search_path", "pg_catalog"}}};
  const int level = NewGUCNestLevel();
  for (const auto &[name, setting] : kSettings) {
    set_config_option(name, setting, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
  }
  const char *text = OidOutputFunctionCall(output, value);
  AtEOXact_GUC(true, level);
  return text;
}

}  // namespace

Fields read_fields(const Table &table, Datum object, const char *name, Purpose purpose) {
  const JsonbValue root = json_root(object);
  if (!is_object(root)) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("%s must be a JSON object, not %s", name, json_text(root)),
            errhint("Name each column, as in '{\"id\": 7}'."));
  }
  const Fields fields = allocate<Field>(JsonContainerSize(root.val.binary.data));
  const Column *current = nullptr;
  ErrorContextCallback context{error_context_stack, name_column_in_error, &current};
  error_context_stack = &context;
  size_t count = 0;
  for_each_member(root, [&](std::string_view column, const JsonbValue &json) {
    current = nullptr;
    current = &table.column(column);
    fields[count++] = {current, from_json(*current, json, purpose)};
  });
  error_context_stack = context.previous;
  return fields;
}

const Field *find_field(Fields fields, const Column *column) {
  const auto found = std::find_if(fields.begin(), fields.end(),
                                  [&](const Field &field) { return field.column == column; });
  return found == fields.end() ? nullptr : &*found;
}

int64 integer_of(Oid type, Datum value) {
  return type == INT8OID   ? DatumGetInt64(value)
         : type == INT4OID ? DatumGetInt32(value)
                           : DatumGetInt16(value);
}

// to_jsonb looks each type up and passes numbers through text, which would be most of a write's
// cost on a wide table.
JsonbValue json_of(const Column &column, Value value) {
  JsonbValue json{};
  if (value.isnull) {
    return json;
  }
  switch (column.type) {
    case BOOLOID:
      json.type = jbvBool;
      json.val.boolean = DatumGetBool(value.value);
      return json;
    case INT2OID:
    case INT4OID:
    case INT8OID:
      return json_number(int64_to_numeric(integer_of(column.type, value.value)));
    case TEXTOID:
    case VARCHAROID:
    case BPCHAROID:
      return json_string(bytes_of(value.value));
    case DATEOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
      return json_string(JsonEncodeDateTime(nullptr, value.value, column.type, nullptr));
    case UUIDOID:
      return json_string(DatumGetCString(DirectFunctionCall1(uuid_out, value.value)));
    case JSONBOID:
      return json_root(value.value);
    case NUMERICOID:
      if (Numeric number = DatumGetNumeric(value.value);
          !numeric_is_nan(number) && !numeric_is_inf(number)) {
        return json_number(number);
      }
      break;
    default:
      break;
  }
  FmgrInfo convert = polymorphic(F_TO_JSONB, column.type);
  return json_root(FunctionCall1(&convert, value.value));
}

const char *canonical_text(Oid type, Datum value) {
  if (is_integer_type(type)) {
    return DatumGetCString(DirectFunctionCall1(int8out, Int64GetDatum(integer_of(type, value))));
  }
  switch (type) {
    case TEXTOID:
    case VARCHAROID:
      return TextDatumGetCString(value);
    case BPCHAROID:
      return TextDatumGetCString(DirectFunctionCall1(rtrim1, value));
    case BOOLOID:
      return DatumGetBool(value) ? "true" : "false";
    case NUMERICOID:
      return numeric_normalize(DatumGetNumeric(value));
    default:
      break;
  }
  if (const Oid base = getBaseType(type); base != type) {
    return canonical_text(base, value);
  }
  Oid output = InvalidOid;
  bool is_varlena = false;
  getTypeOutputInfo(type, &output, &is_varlena);
  return output == F_UUID_OUT || output == F_ENUM_OUT || output == F_TEXTOUT
             ? OidOutputFunctionCall(output, value)
             : text_under_fixed_settings(output, value);
}

}  // namespace idem::rows
