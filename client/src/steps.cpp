// client::run_steps and client::finish_abandoned: getting a claim for an attempt to work on.
#include "idem/steps.hpp"

#include <utility>
#include <variant>

#include "backoff.hpp"
#include "call.hpp"
#include "outcomes.hpp"
#include "steps_attempt.hpp"

namespace idem {
namespace {

using detail::held_claim;
using lease_clock = detail::lease_keeper::clock;

/// A claim to work on, or else the call's result.
template <class Result>
using opening = std::variant<held_claim, Result>;

opening<claim_result> claim_for_steps(pqxx::transaction_base &tx, const request &asked,
                                      const std::string &input) {
  const auto asked_at = lease_clock::now();
  claim_result claimed = claim(tx, asked);
  if (!claimed.attempt) {
    return claimed;
  }
  // Without a checkpoint no step was begun, even if the claim is a resumed one.
  std::optional<detail::progress> so_far = claimed.step ? detail::read_progress(tx, claimed.state)
                                                        : detail::first_progress(tx, asked, input);
  if (!so_far) {
    throw resumed{"key \"" + asked.key + "\" in scope \"" + asked.scope +
                  "\" has a checkpoint that run_steps did not write"};
  }
  return held_claim{asked.scope, asked.key, *claimed.attempt,
                    asked.lease, asked_at,  std::move(*so_far)};
}

opening<std::optional<reply>> take_over_steps(client &db, const std::string &scope,
                                              const std::string &key) {
  using result = opening<std::optional<reply>>;
  const auto asked_at = lease_clock::now();
  result opened = db.transact(
      [&](pqxx::transaction_base &tx) -> result {
        claim_result found = lookup(tx, scope, key);
        if (detail::read_progress(tx, found.state)) {
          found = takeover(tx, scope, key);
        }
        if (found.outcome == claim_outcome::replay) {
          return detail::reply_without_work({}, std::move(found));
        }
        if (!found.attempt) {
          return std::nullopt;
        }
        return held_claim{scope, key,      *found.attempt,
                          {},    asked_at, detail::read_progress(tx, found.state).value()};
      },
      detail::bookkeeping);
  if (auto *held = std::get_if<held_claim>(&opened)) {
    // The lease is the one that the request was claimed with, and shows once it is committed.
    held->lease = db.transact([&](pqxx::transaction_base &tx) { return lookup(tx, scope, key); },
                              detail::bookkeeping)
                      .retry_after.value_or(duration{});
  }
  return opened;
}

/// Settles a COMMIT whose reply was lost by opening the request again.
template <class Result, class Open>
Result attempt_steps(client &db, Open open, const detail::steps_work &work,
                     std::optional<isolation> level) {
  detail::backoff pauses{db.options().retry_deadline};
  for (;;) {
    opening<Result> opened = open();
    if (auto *result = std::get_if<Result>(&opened)) {
      return std::move(*result);
    }
    try {
      return detail::steps_attempt{db, std::get<held_claim>(std::move(opened)), level}.run(work);
    } catch (const pqxx::in_doubt_error &) {
      if (!pauses.pause()) {
        throw;
      }
    }
  }
}

}  // namespace

reply client::run_request_steps(const request &asked, const detail::steps_work &work,
                                const steps_options &options) {
  // When the last attempt began. Only an unanswered COMMIT leads to another.
  std::optional<lease_clock::time_point> earlier;
  const auto open = [&]() -> opening<reply> {
    const auto began = lease_clock::now();
    opening<claim_result> opened = transact(
        [&](pqxx::transaction_base &tx) {
          opening<claim_result> found = claim_for_steps(tx, asked, options.input);
          const auto *held = std::get_if<held_claim>(&found);
          if (earlier && held != nullptr && !held->so_far.is_stored &&
              std::chrono::ceil<duration>(lease_clock::now() - *earlier) >= asked.ttl) {
            throw pqxx::in_doubt_error{
                "the reply to COMMIT was lost, and the key's ttl passed before the server could "
                "be asked"};
          }
          return found;
        },
        detail::bookkeeping);
    earlier = began;
    if (auto *refusal = std::get_if<claim_result>(&opened)) {
      return detail::reply_without_work(asked, std::move(*refusal));
    }
    return std::get<held_claim>(std::move(opened));
  };
  return attempt_steps<reply>(*this, open, work, options.isolation);
}

std::optional<reply> client::finish_request_steps(const std::string &scope, const std::string &key,
                                                  const detail::steps_work &work,
                                                  std::optional<isolation> level) {
  return attempt_steps<std::optional<reply>>(
      *this, [&] { return take_over_steps(*this, scope, key); }, work, level);
}

std::vector<abandoned_request> abandoned_requests(pqxx::transaction_base &tx, int limit) {
  return abandoned_requests(tx, "", limit);
}

std::vector<abandoned_request> abandoned_requests(pqxx::transaction_base &tx,
                                                  std::string_view scope_prefix, int limit) {
  std::vector<abandoned_request> found;
  for (const detail::row &row :
       detail::call(tx,
                    "SELECT scope, key, step FROM idem.abandoned "
                    "WHERE state @> '{\"run_steps\": 1}' AND starts_with(scope, $1) "
                    "ORDER BY lease_until LIMIT $2",
                    {scope_prefix, limit})) {
    found.push_back({row.text("scope").value(), row.text("key").value(), row.text("step").value()});
  }
  return found;
}

}  // namespace idem
