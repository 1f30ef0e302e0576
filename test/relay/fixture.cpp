#include "fixture.hpp"

namespace idem::test {

finished_command run_idem(const command &arguments) {
  process child{idem_command(arguments)};
  return {.status = child.wait(), .output = child.output(), .errors = child.errors()};
}

lines payloads_of(const std::vector<message> &messages) {
  lines payloads;
  for (const auto &arrived : messages) {
    payloads.push_back(arrived.payload);
  }
  return payloads;
}

std::int64_t count_first_deliveries(const std::vector<message> &messages) {
  std::map<std::optional<std::string>, lines> ids_of_key;
  std::int64_t count = 0;
  for (const auto &arrived : messages) {
    auto &ids = ids_of_key[arrived.key];
    const auto position = std::stoul(arrived.payload);
    if (position > ids.size()) {
      ADD_FAILURE() << position << " overtook " << ids.size() << " of " << arrived.key.value_or("");
      break;
    }
    if (position == ids.size()) {
      ids.push_back(arrived.id);
      ++count;
    }
    EXPECT_EQ(arrived.id, ids[position]) << "a repeat has another id";
  }
  return count;
}

std::string with_outbox::emit(const outgoing &event) {
  return db.value("SELECT idem_emit($1, $2::text, $3, $4)",
                  {event.topic, event.payload, event.key, event.headers});
}

void with_outbox::emit_series(std::int64_t from, std::int64_t until, int keys) {
  db.exec(
      "SELECT count(idem_emit('orders', (n / $3)::text, 'key ' || n % $3)) "
      "FROM generate_series($1::int, $2::int - 1) n",
      {std::to_string(from), std::to_string(until), std::to_string(keys)});
}

void with_outbox::wait_for_backlog(int count) {
  db.wait_for("SELECT count(*) = $1 FROM (SELECT FROM idem.events LIMIT $1 + 1) e",
              {std::to_string(count)});
}

std::string with_outbox::wait_for_failure(const std::string &id) {
  lines errors;
  wait_until("the event has failed", [&] {
    errors = db.rows("SELECT last_error FROM idem.events WHERE id = $1 AND last_error <> ''", {id});
    return !errors.empty();
  });
  return errors.front();
}

std::string with_outbox::status_of(const std::string &id) {
  return db.value("SELECT status FROM idem.events WHERE id = $1", {id});
}

}  // namespace idem::test
