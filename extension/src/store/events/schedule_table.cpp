#include "store/events/schedule_table.hpp"

#include "store/events/scan.hpp"

namespace idem::store {
namespace {

enum ScheduleIndex : size_t { by_schedule_id, by_identity };

constexpr std::array<Oid, 4> kScheduleTypes{UUIDOID, UUIDOID, UUIDOID, UUIDOID};
TableSpec schedule_spec{
    "event_schedule", kScheduleTypes, {"event_schedule_pkey", "event_schedule_identity_idx"}};

}  // namespace

void insert_schedule(const Digest &id, const Schedule &schedule) {
  Table table{schedule_spec, Access::write};
  table.insert(std::array{value_of(id.datum()), value_of(schedule.definition.datum()),
                          value_of(schedule.identity.datum()), value_of(schedule.naming.datum())});
  table.close();
}

bool has_schedule(const Digest &id) {
  Table table{schedule_spec, Access::read};
  Scan scan{table, by_schedule_id};
  const bool found = scan.seek({uuid_is(1, id.datum())}).next_visible() != nullptr;
  scan.end();
  table.close();
  return found;
}

bool has_schedule_named_otherwise(const Digest &definition, const Digest &naming) {
  Table table{schedule_spec, Access::read};
  Scan scan{table, by_identity};
  scan.seek({uuid_is(1, definition.datum())});
  bool found = false;
  while (HeapTuple tuple = found ? nullptr : scan.next_visible()) {
    std::array<Value, kScheduleTypes.size()> row{};
    table.read(tuple, row);
    found = Digest::from_datum(row.back().value) != naming;
  }
  scan.end();
  table.close();
  return found;
}

Array<Digest> remove_schedules(const Digest &definition, std::optional<Digest> identity) {
  Table table{schedule_spec, Access::write};
  Scan scan{table, by_identity};
  if (identity) {
    scan.seek({uuid_is(1, definition.datum()), uuid_is(2, identity->datum())});
  } else {
    scan.seek({uuid_is(1, definition.datum())});
  }
  Array<Digest> ids;
  while (HeapTuple tuple = scan.next_visible()) {
    std::array<Value, 1> id{};
    table.read(tuple, id);
    ids.add(Digest::from_datum(id[0].value));
    table.remove(tuple->t_self);
  }
  scan.end();
  table.close();
  return ids;
}

}  // namespace idem::store
