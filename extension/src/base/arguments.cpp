#include "base/arguments.hpp"

extern "C" {
#include "access/detoast.h"
#include "mb/pg_wchar.h"
#include "parser/parse_coerce.h"
#include "utils/jsonb.h"
}

namespace idem {
namespace {

constexpr size_t kMaxTopicBytes = 249;

Datum not_null(Value value, const char *name) {
  if (value.isnull) {
    ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("%s must not be null", name),
            errhint("Pass a value for %s, or leave it out if it has a default.", name));
  }
  return value.value;
}

size_t raw_size(Datum datum) {
  return toast_raw_datum_size(datum) - VARHDRSZ;
}

std::string_view bounded_text(Value value, const char *name, size_t limit) {
  const Datum datum = not_null(value, name);
  const size_t size = raw_size(datum);
  if (size == 0) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("%s must not be empty", name),
            errhint("Pass 1 to %zu bytes.", limit));
  }
  if (size > limit) {
    constexpr int kShown = 40;
    const std::string_view start =
        bytes_of(PointerGetDatum(DatumGetTextPSlice(datum, 0, 2 * kShown)));
    ereport(
        ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
        errmsg("%s \"%.*s...\" is too long", name,
               pg_mbcliplen(start.data(), static_cast<int>(start.size()), kShown), start.data()),
        errdetail("It has %zu bytes, and the limit is %zu.", size, limit),
        errhint("Use a shorter value, such as a hash of this one."));
  }
  return bytes_of(datum);
}

// What value::text gives.
Datum cast_to_text(Datum datum, Oid type) {
  Oid function = InvalidOid;
  switch (find_coercion_pathway(TEXTOID, type, COERCION_EXPLICIT, &function)) {
    case COERCION_PATH_RELABELTYPE:
      return datum;
    case COERCION_PATH_FUNC:
      return OidFunctionCall3(function, datum, Int32GetDatum(-1), BoolGetDatum(true));
    default:
      bool is_varlena = false;
      getTypeOutputInfo(type, &function, &is_varlena);
      return CStringGetTextDatum(OidOutputFunctionCall(function, datum));
  }
}

Duration at_least(Duration minimum, Datum interval, const char *name) {
  const Duration duration = duration_of(interval);
  if (duration < minimum) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("invalid %s \"%s\"", name,
                   DatumGetCString(DirectFunctionCall1(interval_out, interval))),
            minimum > 0 ? errhint("Pass an interval above zero.")
                        : errhint("Pass an interval of zero or more."));
  }
  return duration;
}

}  // namespace

void check_body_size(size_t size, const char *name) {
  if (size > kMaxBodyBytes) {
    ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("%s is too large", name),
            errdetail("It has %zu bytes, and the limit is %zu.", size, kMaxBodyBytes),
            errhint("Keep the data in a table of your own, and pass its key or hash."));
  }
}

std::string_view checked_identifier(Value value, const char *name) {
  return bounded_text(value, name, kMaxIdentifierBytes);
}

std::string_view checked_topic(Value value, const char *name) {
  const std::string_view topic = bounded_text(value, name, kMaxTopicBytes);
  if (!std::all_of(topic.begin(), topic.end(), is_topic_character)) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("invalid %s \"%s\"", name, c_string(topic)),
            errhint("Use only ASCII letters, digits, \".\", \"_\" and \"-\"."));
  }
  return topic;
}

Datum Arguments::required(int position, const char *name) const {
  return not_null(value(position), name);
}

bool Arguments::flag(int position, const char *name) const {
  return DatumGetBool(required(position, name));
}

std::optional<int32> Arguments::optional_int(int position) const {
  return is_null(position) ? std::nullopt : std::optional{DatumGetInt32(value(position).value)};
}

std::string_view Arguments::identifier(int position, const char *name) const {
  return checked_identifier(value(position), name);
}

std::optional<std::string_view> Arguments::optional_identifier(int position,
                                                               const char *name) const {
  return is_null(position) ? std::nullopt : std::optional{identifier(position, name)};
}

Duration Arguments::duration(int position, const char *name) const {
  return at_least(1, required(position, name), name);
}

Duration Arguments::timeout(int position, const char *name) const {
  return at_least(0, required(position, name), name);
}

Body Arguments::body(int position, const char *name) const {
  if (is_null(position)) {
    return {};
  }
  Oid type = get_fn_expr_argtype(fcinfo->flinfo, position);
  if (!OidIsValid(type)) {
    ereport(ERROR, errcode(ERRCODE_INDETERMINATE_DATATYPE),
            errmsg("could not determine the type of %s", name),
            errhint("Call the function from a SQL statement."));
  }
  if (type != TEXTOID && type != BYTEAOID) {
    type = getBaseType(type);
  }
  const Datum given = value(position).value;
  const Datum datum = type == TEXTOID || type == BYTEAOID ? given : cast_to_text(given, type);
  check_body_size(raw_size(datum), name);
  return type == BYTEAOID ? Body{.bytes = value_of(datum)} : Body{.text = value_of(datum)};
}

Value Arguments::json(int position, const char *name) const {
  if (is_null(position)) {
    return kNull;
  }
  Jsonb *json = DatumGetJsonbP(value(position).value);
  // The binary form can be several times the size of the text that the caller counted.
  if (VARSIZE(json) > kMaxBodyBytes) {
    check_body_size(strlen(JsonbToCString(nullptr, &json->root, static_cast<int>(VARSIZE(json)))),
                    name);
  }
  return value_of(JsonbPGetDatum(json));
}

}  // namespace idem
