#include "rows/announcements.hpp"

#include "base/containers.hpp"
#include "base/privileges.hpp"
#include "rows/announcement_order.hpp"
#include "rows/identity.hpp"

extern "C" {
#include "access/transam.h"
}

namespace idem::rows {
namespace {

template <typename Counts>
std::string_view identity_by(const TriggerRow &row, Counts counts) {
  Array<Parameter> values;
  for (const Column *column : identity_columns(row.table)) {
    if (counts(column)) {
      values.add({column->type, row[*column]});
    }
  }
  return identity_text({values.begin(), values.size()});
}

// A user's type goes as its text: its cast to json must not run as whoever writes or drops.
JsonbValue key_of_row(const TriggerRow &row) {
  const std::span<const Column *> key = identity_columns(row.table);
  Array<JsonbPair> members;
  for (const Column &column : row.table.columns) {
    if (std::ranges::find(key, &column) != key.end()) {
      const Value value = row[column];
      members.add(
          json_member(column.name, value.isnull || column.type < FirstNormalObjectId
                                       ? json_of(column, value)
                                       : json_string(canonical_text(column.type, value.value))));
    }
  }
  return json_object({members.begin(), members.size()});
}

// A state in the primary key, as partitioning by state needs, would change the key with each event.
std::string_view event_key_of(const TriggerRow &row) {
  const std::span<Machine> machines = row.table.machines;
  const std::string_view key = identity_by(row, [&](const Column *column) {
    return std::ranges::find(machines, column, &Machine::column) == machines.end();
  });
  return key.empty() || key.size() > kMaxIdentifierBytes
             ? canonical_text(UUIDOID, digest_of(key).datum())
             : key;
}

}  // namespace

Digest digest_of(std::string_view text) {
  return Hasher{}.add_text(text).finish();
}

std::string_view identity_of_row(const TriggerRow &row) {
  return identity_by(row, [](const Column *) { return true; });
}

outbox::Message message_about(const TriggerRow &row, const Column &column, const char *topic,
                              std::initializer_list<JsonbPair> states) {
  require(Level::app, row.table.root_owner);
  Array<JsonbPair> members;
  members.add(json_member("table", json_string(row.table.root_name)));
  members.add(json_member("key", key_of_row(row)));
  members.add(json_member("column", json_string(column.name)));
  for (const JsonbPair &state : states) {
    members.add(state);
  }
  return {checked_topic(text_value(topic), "topic"),
          {.text = text_value(json_text(json_object({members.begin(), members.size()})))}};
}

void announce_change(const Machine &machine, const TriggerRow &before, const TriggerRow &row,
                     const char *old_state, const char *new_state) {
  outbox::Message message = message_about(row, *machine.column, machine.topic,
                                          {json_member("old_state", json_string(old_state)),
                                           json_member("new_state", json_string(new_state))});
  message.key = event_key_of(row);
  emit_in_order_of_writes(message, before, row);
}

}  // namespace idem::rows
