#include "relay/outbox.hpp"

#include <fmt/core.h>

namespace idem::cli {
namespace {

// A lease or an ack that a crash loses only repeats a delivery, so neither waits for the disk.
constexpr std::string_view commit_without_waiting =
    "(SELECT set_config('synchronous_commit', 'off', true) IS NULL)";

// Within the limits that the role or the database may set.
constexpr std::string_view idle_wait = R"(
    least(interval '1 s', nullif(current_setting('statement_timeout'), '0')::interval / 2,
          nullif(current_setting('transaction_timeout', true), '0')::interval / 2))";

template <typename Element>
void move_onto(std::vector<Element> &to, std::vector<Element> &from) {
  to.insert(to.end(), std::make_move_iterator(from.begin()), std::make_move_iterator(from.end()));
  from.clear();
}

std::string_view nack_kind(outcome kind) {
  if (kind == outcome::permanent) {
    return "permanent";
  }
  return kind == outcome::rejected ? "rejected" : "unreachable";
}

}  // namespace

void settlement::take_from(settlement &other) {
  move_onto(delivered, other.delivered);
  move_onto(failed, other.failed);
  move_onto(unsent, other.unsent);
}

outbox::outbox(const std::string &target, const route_config &route)
    : database_{target}, topics_{route.topics}, lease_{fmt::format("{} ms", route.lease.count())} {
  for (const auto &glob : route.taken) {
    topics_.add('!' + glob);
  }
}

rows outbox::fetch(std::size_t max_events) {
  // The last column is computed after the fetch, which has by then seen its events safely on disk.
  return database_.run(fmt::format(R"(
      SELECT id, topic, key, payload, payload_bytes, headers::text,
             CASE WHEN headers IS NOT NULL THEN
               (SELECT json_object_agg(h.key, h.value)::text FROM jsonb_each_text(headers) h) END,
             attempt, receipt, {}
      FROM @idem@.idem_outbox_fetch($1, $2, $3, wait => (SELECT {} FROM {}), max_bytes => 4194304))",
                                   commit_without_waiting, idle_wait, durably),
                       {topics_, std::to_string(max_events), lease_});
}

void outbox::settle(settlement &results) {
  if (!results.delivered.empty()) {
    database_.run(fmt::format("SELECT @idem@.idem_outbox_ack($1), {}", commit_without_waiting),
                  {sql_array{results.delivered}});
    results.delivered.clear();
  }
  if (!results.failed.empty()) {
    nack(results.failed);
    results.failed.clear();
  }
  if (!results.unsent.empty()) {
    database_.run("SELECT @idem@.idem_outbox_release($1)", {sql_array{results.unsent}});
    results.unsent.clear();
  }
}

void outbox::nack(const std::vector<failed_delivery> &failed) {
  sql_array receipts{sql_array::of::bigint};
  sql_array errors{sql_array::of::bytea};
  sql_array kinds{sql_array::of::text};
  sql_array pauses{sql_array::of::text};
  for (const auto &[receipt, result] : failed) {
    receipts.add(receipt);
    errors.add(result.error);
    kinds.add(nack_kind(result.kind));
    pauses.add(result.retry_after ? std::optional{fmt::format("{} s", result.retry_after->count())}
                                  : std::nullopt);
  }
  // A far side's words may not be valid in the database's encoding, and must not fail the call.
  database_.run(
      "SELECT @idem@.idem_outbox_nack(receipt, encode(error, 'escape'), kind, pause::interval) "
      "FROM unnest($1::bigint[], $2::bytea[], $3::text[], $4::text[]) f(receipt, error, kind, "
      "pause)",
      {receipts, errors, kinds, pauses});
}

void outbox::renew(std::span<const std::int64_t> receipts) {
  database_.run("SELECT @idem@.idem_outbox_renew($1, $2)", {sql_array{receipts}, lease_});
}

}  // namespace idem::cli
