#include "steps_attempt.hpp"

#include <stdexcept>
#include <utility>

namespace idem::detail {
namespace {

constexpr std::size_t max_step_name = 1024;

template <class Write>
auto as_holder(const held_claim &claim, Write write) {
  try {
    return write();
  } catch (const claim_not_held &refusal) {
    throw taken_over{refusal, claim};
  }
}

}  // namespace

steps_attempt::steps_attempt(client &db, held_claim claim, std::optional<isolation> level)
    : db_{db}, claim_{std::move(claim)}, level_{level}, resumed_{claim_.so_far.is_stored} {
  keep_lease(claim_.asked_at);
}

void steps_attempt::keep_lease(lease_keeper::clock::time_point asked_at) {
  if (keeper_ && keeper_->held()) {
    return;
  }
  keeper_.emplace(db_, claim_.lease, asked_at, [this](pqxx::transaction_base &tx) {
    renew(tx, scope(), key(), std::nullopt, claim_.attempt);
    return true;
  });
}

// Work that catches the error and goes on could write a checkpoint that leaves out a finished step.
void steps_attempt::require_certainty() const {
  if (in_doubt_) {
    throw pqxx::in_doubt_error{"the reply to an earlier step's COMMIT was lost"};
  }
}

std::string steps_attempt::once(const std::string &name, const std::function<std::string()> &step) {
  require_certainty();
  // The server would refuse the name too, but only after a call has been made.
  if (name.empty() || name.size() > max_step_name || name.find('\0') != std::string::npos) {
    throw std::invalid_argument{"step name \"" + name + "\" is not 1 to 1024 bytes of text"};
  }
  if (in_step_) {
    throw std::logic_error{"step \"" + name + "\" is inside another step"};
  }
  if (names_.contains(name)) {
    throw std::logic_error{"two steps are named \"" + name + "\"; in a loop, add a number"};
  }
  if (!claim_.so_far.results.contains(name)) {
    in_step_ = true;
    try {
      claim_.so_far.results.emplace(name, step());
    } catch (...) {
      in_step_ = false;
      throw;
    }
    in_step_ = false;
  }
  names_.insert(name);
  return claim_.so_far.results.at(name);
}

std::string steps_attempt::commit_step(const std::string &name,
                                       const step_work<pqxx::dbtransaction &> &work,
                                       const transaction_options &options) {
  std::string result;
  std::string json;
  lease_keeper::clock::time_point asked_at;
  try {
    db_.run_transaction(
        [&](pqxx::dbtransaction &tx) {
          result = work(tx);
          asked_at = lease_keeper::clock::now();
          json = as_holder(claim_, [&] { return checkpoint_result(tx, claim_, name, result); });
        },
        options, /*is_step=*/true);
  } catch (const pqxx::in_doubt_error &) {
    in_doubt_ = true;
    throw;
  }
  claim_.so_far.json = std::move(json);
  claim_.so_far.is_stored = true;
  keep_lease(asked_at);
  return result;
}

std::string steps_attempt::transact_step(const std::string &name,
                                         const step_work<pqxx::dbtransaction &> &work) {
  return once(name, [&] { return commit_step(name, work, {.isolation = level_}); });
}

// A call needs a claim that is still held, and that will be resumed whatever happens next.
void steps_attempt::prepare_call(const std::string &name) {
  if (claim_.so_far.is_stored && keeper_->held()) {
    return;
  }
  const auto asked_at = lease_keeper::clock::now();
  db_.transact(
      [&](pqxx::transaction_base &tx) {
        as_holder(claim_, [&] {
          checkpoint(tx, scope(), key(), name, claim_.so_far.json, claim_.attempt);
        });
      },
      bookkeeping);
  claim_.so_far.is_stored = true;
  keep_lease(asked_at);
}

std::string steps_attempt::call_step(const std::string &name,
                                     const step_work<const std::string &> &work) {
  return once(name, [&] {
    prepare_call(name);
    const std::string result = work(step_key(claim_.so_far, name));
    return commit_step(
        name, [&](pqxx::dbtransaction & /*tx*/) -> const std::string & { return result; },
        bookkeeping);
  });
}

void steps_attempt::release_quietly() {
  try {
    db_.transact([&](pqxx::transaction_base &tx) { release(tx, scope(), key(), claim_.attempt); },
                 bookkeeping);
  } catch (const std::exception &) {
    // The claim has already ended, or will with its lease.
  }
}

reply steps_attempt::run(const steps_work &work) {
  try {
    response answer = work(*this);
    require_certainty();
    db_.transact(
        [&](pqxx::transaction_base &tx) {
          as_holder(claim_, [&] { complete(tx, scope(), key(), answer, claim_.attempt); });
        },
        {.isolation = isolation::read_committed});
    return {.body = std::move(answer.body), .meta = std::move(answer.meta)};
  } catch (...) {
    keeper_->stop();
    release_quietly();
    throw;
  }
}

}  // namespace idem::detail
