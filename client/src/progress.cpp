#include "progress.hpp"

#include <cstdint>

#include "call.hpp"
#include "uuid.hpp"

namespace idem::detail {

// The seed is not random, so that a step keeps its key even if a failover loses the claim.
progress first_progress(pqxx::transaction_base &tx, const request &asked,
                        const std::string &input) {
  const row made = call_one(tx, R"(
      SELECT seed, jsonb_build_object('run_steps', 1, 'seed', seed, 'steps', '{}'::jsonb,
                                      'input', encode($4::bytea, 'escape')) AS state
      FROM left(encode(sha256(convert_to(
        jsonb_build_array($1::text, $2::text, $3::jsonb)::text, 'UTF8')), 'hex'), 32) seed)",
                            {asked.scope, asked.key, asked.request, bytes{input}});
  return {made.text("state").value(), made.text("seed").value(), input, {}, false};
}

std::optional<progress> read_progress(pqxx::transaction_base &tx,
                                      const std::optional<std::string> &state) {
  const std::vector<row> rows = call(tx, R"(
      WITH ours AS MATERIALIZED (SELECT $1::jsonb AS state WHERE $1 @> '{"run_steps": 1}')
      SELECT NULL AS step, decode(state ->> 'input', 'escape') AS value, state ->> 'seed' AS seed
      FROM ours
      UNION ALL
      SELECT key, decode(value, 'escape'), NULL FROM ours, jsonb_each_text(state -> 'steps'))",
                                     {state});
  if (rows.empty()) {
    return std::nullopt;
  }
  progress stored{state.value(), {}, {}, {}, true};
  for (const row &each : rows) {
    if (const std::optional<std::string> step = each.text("step")) {
      stored.results.emplace(*step, each.bytea("value").value());
    } else {
      stored.seed = each.text("seed").value();
      stored.input = each.bytea("value").value();
    }
  }
  return stored;
}

std::string checkpoint_result(pqxx::transaction_base &tx, const held_claim &claim,
                              const std::string &step, const std::string &result) {
  const std::vector<row> stored =
      call(tx, R"(
      SELECT state, idem_checkpoint($1, $2, $3, state, $4)
      FROM jsonb_set($5::jsonb, ARRAY['steps', $3::text],
                     to_jsonb(encode($6::bytea, 'escape'))) state
      WHERE current_setting('idem_client.in_step', true) = 'yes')",
           {claim.scope, claim.key, step, claim.attempt, claim.so_far.json, bytes{result}});
  if (stored.empty()) {
    throw pqxx::usage_error{"step \"" + step +
                            "\" ended its transaction, so it is not recorded; "
                            "use a pqxx::subtransaction to recover from an error"};
  }
  return stored.front().text("state").value();
}

// The seed sets requests apart. FNV-1a only has to tell apart the few steps of one.
std::string step_key(const progress &so_far, const std::string &step) {
  const auto word = [&](std::size_t at) -> std::uint64_t {
    return std::stoull(so_far.seed.substr(at, 16), nullptr, 16);
  };
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : step) {
    hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  }
  return uuid_of(word(0) ^ hash, word(16) ^ hash);
}

}  // namespace idem::detail
