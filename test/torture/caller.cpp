#include "torture/caller.hpp"

#include <algorithm>
#include <sstream>

namespace idem::test::torture {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

std::chrono::seconds seconds_since(steady_clock::time_point start) {
  return std::chrono::floor<std::chrono::seconds>(steady_clock::now() - start);
}

std::string statement_for(std::string_view function) {
  if (function == "once_each") {
    return "SELECT (key::text IN (SELECT idem_once_each('message', $1::bigint[]::text[])))::text,"
           " 0, 0, '' FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::text[]) c (key)"
           " WHERE $5::bigint > 0";
  }
  // OFFSET keeps the function from being called once for each column.
  return "SELECT (a).* FROM (SELECT " + std::string{function} +
         "((key, argument, detail, text, $5)::call) a"
         " FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::text[])"
         " c (key, argument, detail, text) OFFSET 0) answers";
}

template <class Element>
std::string array_of(const batch &items, Element element) {
  std::string text = "{";
  for (const item &each : items) {
    text.append(element(each)).push_back(',');
  }
  text.back() = '}';
  return text;
}

void read_answer(const std::string &row, item &answered) {
  const std::size_t value = row.find('|') + 1;
  const std::size_t extra = row.find('|', value) + 1;
  const std::size_t text = row.find('|', extra) + 1;
  answered.outcome = row.substr(0, value - 1);
  answered.value = std::stoll(row.substr(value));
  answered.extra = std::stoll(row.substr(extra));
  if (text < row.size()) {
    answered.text = row.substr(text);
  }
}

bool changes_nothing(const call &made) {
  static const std::unordered_set<std::string_view> outcomes{
      "replay", "in_progress", "mismatch", "unknown", "false",   "used",  "duplicate", "refused",
      "exists", "already",     "passed",   "illegal", "missing", "stale", "committed"};
  return made.undone || outcomes.contains(made.outcome);
}

/// An event's number stands for one emit. The others catch errors in a subtransaction, and whoever
/// waits for one that has ended waits for the whole transaction, so a second try could deadlock.
bool can_try_twice(std::string_view function) {
  static const std::unordered_set<std::string_view> cannot{
      "emit", "barrier", "do_step", "keep_or_release", "write_fenced", "mark"};
  return !cannot.contains(function);
}

std::string journal_entry(const transaction &current) {
  return "INSERT INTO journal VALUES (" + std::to_string(current.id) + ");";
}

}  // namespace

bool caller::transact(std::string_view function, batch &items,
                      const std::function<void()> &before_commit) {
  return !items.empty() && attempt([&](transaction &current) {
    current.may_deadlock = function == "pay" || function == "transfer";
    begin(current);
    const auto ask_and_record = [&](bool undone) {
      ask(current, function, items);
      for (const item &answered : items) {
        current.calls.emplace_back(answered).undone = undone;
      }
    };
    if (can_try_twice(function) && random_.one_in(10)) {
      db_->exec("SAVEPOINT first_try");
      ask_and_record(true);
      db_->exec("ROLLBACK TO first_try");
    }
    ask_and_record(false);
    if (before_commit) {
      before_commit();
    }
    current.journaled = !std::all_of(current.calls.begin(), current.calls.end(), changes_nothing);
    end(current);
  });
}

bool caller::set_up(std::string_view function, batch &items) {
  return !items.empty() && attempt([&](transaction &current) {
    begin(current);
    ask(current, function, items);
    current.journaled = true;
    end(current);
  });
}

void caller::purge() {
  attempt([&](transaction & /*current*/) { db_->exec("SELECT idem_purge()"); });
}

bool caller::attempt(const std::function<void(transaction &)> &body) {
  const tick start = system_.now();
  const auto start_time = steady_clock::now();
  transaction current{.id = start, .began = start, .exposed_since = last_began_[0]};
  last_began_ = {last_began_[1], start};
  try {
    if (!db_) {
      db_.emplace(is_networked_ ? system_.networked() : system_.direct());
      PQsetNoticeProcessor(
          db_->raw(),
          [](void *cancelled, const char *notice) {
            *static_cast<bool *>(cancelled) |=
                std::string_view{notice}.find("synchronous replication") != std::string_view::npos;
          },
          &standby_wait_cancelled_);
      db_->exec("SET statement_timeout = '45s'");
    }
    body(current);
  } catch (const sql_failure &failure) {
    current.sqlstate = failure.sqlstate;
    current.error = failure.what();
    if (!db_ || PQstatus(db_->raw()) != CONNECTION_OK ||
        (PQtransactionStatus(db_->raw()) != PQTRANS_IDLE && db_->sqlstate("ROLLBACK") != "00000")) {
      db_.reset();
      std::this_thread::sleep_for(30ms);
    }
  }
  current.ended = system_.now();
  current.took = seconds_since(start_time);
  const bool acknowledged = current.end == ending::acknowledged;
  keep(std::move(current));
  return acknowledged;
}

void caller::begin(transaction &current) {
  constexpr std::array levels{"READ COMMITTED", "READ COMMITTED", "REPEATABLE READ",
                              "SERIALIZABLE"};
  const std::int64_t level = random_.below(levels.size());
  current.read_committed = level < 2;
  current.synchronous = !random_.one_in(10);
  db_->exec(std::string{"BEGIN ISOLATION LEVEL "} + levels.at(level) +
            (current.synchronous ? "" : "; SET LOCAL synchronous_commit = off"));
}

void caller::ask(const transaction &current, std::string_view function, batch &items) {
  const lines answers =
      db_->rows(statement_for(function),
                {array_of(items, [](const item &each) { return std::to_string(each.key); }),
                 array_of(items, [](const item &each) { return std::to_string(each.argument); }),
                 array_of(items, [](const item &each) { return std::to_string(each.detail); }),
                 array_of(items, [](const item &each) { return '"' + each.text + '"'; }),
                 std::to_string(current.id)});
  for (std::size_t i = 0; i < items.size(); ++i) {
    items[i].function = function;
    read_answer(answers.at(i), items[i]);
  }
}

void caller::end(transaction &current) {
  if (random_.one_in(20)) {
    db_->exec("ROLLBACK");
    return;
  }
  std::string statement = "COMMIT";
  ending if_answered = current.synchronous ? ending::acknowledged : ending::in_doubt;
  ending if_unanswered = ending::in_doubt;
  if (current.journaled && current.synchronous && (system_.holds_prepared || random_.one_in(100))) {
    const bool commits = !random_.one_in(4);
    statement = std::string{"PREPARE TRANSACTION '"} + (commits ? "COMMIT " : "ROLLBACK ") +
                std::to_string(current.id) + "'";
    if_answered = commits ? ending::prepared : ending::rolled_back;
    if_unanswered = commits ? ending::in_doubt : ending::rolled_back;
  }
  current.end = if_unanswered;
  standby_wait_cancelled_ = false;
  db_->exec((current.journaled ? journal_entry(current) : "") + statement);
  current.end = standby_wait_cancelled_ ? if_unanswered : if_answered;
}

void caller::pay(client &pool, const call &payment) {
  constexpr std::array levels{isolation::read_committed, isolation::repeatable_read,
                              isolation::serializable};
  const tick start = system_.now();
  const auto start_time = steady_clock::now();
  // One for each run of the work, and one for the call's own result.
  std::vector<transaction> tries;
  const auto add_try = [&](const char *outcome) -> call & {
    tries.push_back({.id = system_.now(), .began = start, .calls = {payment}});
    call &made = tries.back().calls.front();
    made.function = "client::run";
    made.outcome = outcome;
    return made;
  };
  const auto work = [&](pqxx::transaction_base &tx) {
    call &made = add_try("claimed");
    made.value = tries.back().id;
    std::ostringstream sql;
    sql << journal_entry(tries.back()) << "SELECT move_money(" << made.key << ", " << made.argument
        << ", " << made.detail << ')';
    made.extra = tx.exec(sql.str())[0][0].as<std::int64_t>();
    tries.back().journaled = true;
    tries.back().end = ending::in_doubt;
    return std::to_string(made.value);
  };
  try {
    const reply answer = pool.run({.scope = "payment", .key = std::to_string(payment.key)}, work,
                                  {.isolation = levels.at(random_.below(levels.size()))});
    if (answer.replayed) {
      add_try("replay").value = std::stoll(answer.body);
    }
    tries.back().end = ending::acknowledged;
  } catch (const in_progress &) {
    add_try("in_progress");
  } catch (const std::exception &failure) {
    // The client retries conflicts and lost connections itself, so no fault excuses those.
    const std::string code = sqlstate(failure);
    const bool passes_through = code == "57014" || code == "53100";
    tries.push_back({.id = system_.now(),
                     .began = start,
                     .sqlstate = passes_through ? code : "not retried " + code,
                     .error = failure.what(),
                     .exposed_since = last_began_[0]});
    if (dynamic_cast<const pqxx::in_doubt_error *>(&failure) != nullptr) {
      tries.back().sqlstate = "57014";
    }
  }
  for (transaction &each : tries) {
    each.ended = system_.now();
    each.took = seconds_since(start_time);
    keep(std::move(each));
  }
}

void caller::keep(transaction finished) {
  system_.operations += std::count_if(
      finished.calls.begin(), finished.calls.end(),
      [](const call &made) { return made.outcome != "busy" && made.outcome != "lost"; });
  system_.writes_refused += finished.sqlstate == "53100" ? 1 : 0;
  recorded.push_back(std::move(finished));
}

}  // namespace idem::test::torture
