// Walking and building jsonb.
#pragma once

#include "base/datum.hpp"

extern "C" {
#include "utils/jsonb.h"
}

namespace idem::rows {

template <typename T>
std::span<T> allocate(size_t count) {
  return {static_cast<T *>(palloc0(count * sizeof(T))), count};
}

inline std::string_view string_in(const JsonbValue &value) {
  return {value.val.string.val, static_cast<size_t>(value.val.string.len)};
}

inline JsonbValue json_string(std::string_view text) {
  JsonbValue value{};
  value.type = jbvString;
  value.val.string.val = const_cast<char *>(text.data());
  value.val.string.len = static_cast<int>(text.size());
  return value;
}

// The value of a whole document.
inline JsonbValue json_root(Datum json) {
  Jsonb *document = DatumGetJsonbP(json);
  JsonbValue value{};
  if (!JB_ROOT_IS_SCALAR(document) || !JsonbExtractScalar(&document->root, &value)) {
    JsonbToJsonbValue(document, &value);
  }
  return value;
}

inline const char *json_text(JsonbValue value) {
  return JsonbToCString(nullptr, &JsonbValueToJsonb(&value)->root, 0);
}

inline bool is_object(const JsonbValue &value) {
  return value.type == jbvBinary && JsonContainerIsObject(value.val.binary.data);
}

// Calls visit(name, value) for each member of an object, or each element of an array with an empty
// name. A scalar has neither.
template <typename Visit>
void for_each_member(const JsonbValue &container, Visit visit) {
  if (container.type != jbvBinary) {
    return;
  }
  JsonbIterator *iterator = JsonbIteratorInit(container.val.binary.data);
  JsonbValue value;
  std::string_view name;
  while (const JsonbIteratorToken token = JsonbIteratorNext(&iterator, &value, true)) {
    if (token == WJB_KEY) {
      name = string_in(value);
    } else if (token == WJB_VALUE || token == WJB_ELEM) {
      visit(name, value);
    }
  }
}

// JSON null if there is no such member.
inline JsonbValue member_of(const JsonbValue &object, std::string_view name) {
  JsonbValue value{};
  if (is_object(object)) {
    getKeyJsonValueFromContainer(object.val.binary.data, name.data(), static_cast<int>(name.size()),
                                 &value);
  }
  return value;
}

// Null unless the member is a string.
inline const char *text_member(const JsonbValue &object, std::string_view name) {
  const JsonbValue value = member_of(object, name);
  return value.type == jbvString ? c_string(string_in(value)) : nullptr;
}

// The order in which jsonb keeps an object's members.
constexpr bool json_order(std::string_view a, std::string_view b) {
  return a.size() != b.size() ? a.size() < b.size() : a < b;
}

// The members must be distinct and in json_order.
inline JsonbValue sorted_object(std::span<JsonbPair> members) {
  JsonbValue value{};
  value.type = jbvObject;
  value.val.object.nPairs = static_cast<int>(members.size());
  value.val.object.pairs = members.data();
  return value;
}

inline JsonbValue json_object(std::span<JsonbPair> members) {
  std::sort(members.begin(), members.end(), [](const JsonbPair &a, const JsonbPair &b) {
    return json_order(string_in(a.key), string_in(b.key));
  });
  return sorted_object(members);
}

// The server cannot nest a container that is still in its stored form.
inline JsonbValue unpacked(JsonbValue container) {
  JsonbParseState *state = nullptr;
  pushJsonbValue(&state, WJB_BEGIN_ARRAY, nullptr);
  pushJsonbValue(&state, WJB_ELEM, &container);
  return pushJsonbValue(&state, WJB_END_ARRAY, nullptr)->val.array.elems[0];
}

inline JsonbPair json_member(std::string_view name, const JsonbValue &value) {
  return {json_string(name), value.type == jbvBinary ? unpacked(value) : value, 0};
}

}  // namespace idem::rows
