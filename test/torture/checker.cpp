#include "torture/checker.hpp"

#include <array>
#include <deque>
#include <sstream>
#include <unordered_map>

#include "torture/rules.hpp"

namespace idem::test::torture {
namespace {

constexpr std::chrono::seconds longest_transaction{40};
constexpr std::ptrdiff_t most_calls_shown = 20;

struct function_rule {
  /// Functions of one space share their keys.
  std::string_view space;
  void (*rule)(const key_history &);
  std::vector<std::string_view> checked;
  /// Fair at any time, since they depend on a lease or a race. They count as no operation.
  std::vector<std::string_view> unchecked{};
};

const std::map<std::string_view, function_rule> &function_rules() {
  static const std::map<std::string_view, function_rule> rules{
      {"request", {"request", check_spent_once, {"claimed", "replay", "in_progress", "mismatch"}}},
      {"look_up", {"request", check_spent_once, {"replay", "in_progress", "unknown"}}},
      {"pay", {"payment", check_spent_once, {"claimed", "replay", "in_progress"}}},
      {"client::run", {"payment", check_spent_once, {"claimed", "replay", "in_progress"}}},
      {"once", {"message", check_spent_once, {"true", "false"}}},
      {"once_each", {"message", check_spent_once, {"true", "false"}}},
      {"once_briefly", {"brief", check_expiring, {"true", "false"}}},
      {"consume_token", {"token", check_spent_once, {"consumed", "used"}}},
      {"claim_steps", {"steps", check_steps, {"claimed", "resumed", "replay", "in_progress"}}},
      {"take_over", {"steps", check_steps, {"resumed", "replay", "in_progress", "unknown"}}},
      {"do_step", {"steps", check_steps, {"done", "not_held"}}},
      {"keep_or_release", {"steps", check_steps, {"done", "not_held"}}},
      {"barrier", {"barrier", check_barrier, {"run", "duplicate", "skip", "refused"}}},
      {"acquire", {"lock", check_lock, {"acquired"}, {"busy"}}},
      {"write_fenced", {"lock", check_lock, {"held"}, {"lost"}}},
      {"renew_or_unlock", {"lock", check_lock, {"held"}, {"lost"}}},
      {"transfer", {"transfer", check_spent_once, {"applied", "duplicate", "refused"}}},
      {"edit", {"document", check_versions, {"applied", "stale"}}},
      {"place_order", {"order", check_order, {"applied", "exists"}}},
      {"move_order",
       {"order", check_order, {"applied", "already", "passed", "illegal", "missing"}}},
      {"emit", {"event", check_resolution, {"emitted"}}},
      {"mark", {"event", check_resolution, {"emitted", "refused"}}},
      {"resolve", {"event", check_resolution, {"committed", "rolled_back"}}},
  };
  return rules;
}

bool is_among(std::string_view word, const std::vector<std::string_view> &words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

std::string describe(const transaction &shown) {
  constexpr std::array endings{"acknowledged", "prepared", "rolled back", "in doubt"};
  std::ostringstream text;
  text << "transaction " << shown.id << " (" << shown.began << " to " << shown.ended << ", "
       << endings.at(static_cast<std::size_t>(shown.end))
       << (shown.synchronous ? "" : ", asynchronous")
       << (shown.read_committed ? ")" : ", one snapshot)");
  return text.str();
}

std::string describe(const observed &shown) {
  std::ostringstream text;
  text << shown.function << '(' << shown.key << ", " << shown.argument << ", " << shown.detail
       << ") = " << shown.outcome << ' ' << shown.value << ' ' << shown.extra << " in "
       << describe(*shown.within) << (shown.undone ? ", undone" : "")
       << (shown.took_effect ? ", kept" : "");
  return text.str();
}

bool is_excused(const transaction &failed, const std::vector<injected_fault> &faults) {
  if ((failed.sqlstate == "40001" && !failed.read_committed) ||
      (failed.sqlstate == "40P01" && failed.may_deadlock)) {
    return true;
  }
  return std::any_of(faults.begin(), faults.end(), [&](const injected_fault &fault) {
    return fault.began < failed.ended && failed.exposed_since < fault.ended &&
           std::any_of(fault.causes.begin(), fault.causes.end(),
                       [&](std::string_view cause) { return failed.sqlstate.starts_with(cause); });
  });
}

void check_transaction(const transaction &checked, const history &recorded, verdict &found) {
  const auto require = [&](bool holds, violation kind) {
    if (!holds) {
      found.violations[kind].push_back(describe(checked) + ' ' + checked.sqlstate + ' ' +
                                       checked.error);
    }
  };
  if (recorded.state.journal.contains(checked.id)) {
    require(checked.end != ending::rolled_back, violation::rolled_back_but_kept);
  } else if (checked.journaled) {
    require(checked.end == ending::rolled_back || checked.end == ending::in_doubt,
            violation::acknowledged_but_lost);
  }
  require(checked.sqlstate.empty() || is_excused(checked, recorded.faults),
          violation::unexpected_error);
  require(checked.took < longest_transaction, violation::hang);
}

/// Covers what no client of the workload sees: relays, the purge, and leaks, which are warnings.
void check_server_log(const std::string &log, verdict &found) {
  std::istringstream text{log};
  for (std::string line; std::getline(text, line);) {
    const auto has = [&](const char *part) { return line.find(part) != std::string::npos; };
    if (has("PANIC:") || has("TRAP:") || (has("terminated by signal") && !has("signal 9:"))) {
      found.violations[violation::unexpected_crash].push_back(line);
    } else if ((line.starts_with("XX") && has("ERROR:")) ||
               (line.starts_with("01") && has("WARNING:") && !has("synchronous replication"))) {
      found.violations[violation::unexpected_error].push_back(line);
    }
  }
}

void check_keys(const std::vector<const observed *> &calls, verdict &found) {
  struct space {
    void (*rule)(const key_history &) = nullptr;
    std::unordered_map<std::int64_t, std::vector<const observed *>> calls_by_key;
  };
  std::map<std::string_view, space> spaces;
  for (const observed *each : calls) {
    const function_rule &function = function_rules().at(each->function);
    if (is_among(each->outcome, function.checked)) {
      ++found.operations[each->function];
      space &home = spaces[function.space];
      home.rule = function.rule;
      home.calls_by_key[each->key].push_back(each);
    } else if (!is_among(each->outcome, function.unchecked)) {
      found.violations[violation::wrong_answer].push_back(describe(*each));
    }
  }
  for (const auto &[name, each] : spaces) {
    for (const auto &[key, of_key] : each.calls_by_key) {
      each.rule({of_key, found});
    }
  }
}

}  // namespace

std::string_view name_of(violation kind) {
  constexpr std::array names{"double effect",        "unequal replay",   "acknowledged but lost",
                             "rolled back but kept", "wrong answer",     "fence out of order",
                             "money not conserved",  "event lost",       "event invented",
                             "event out of order",   "unexpected error", "hang",
                             "unexpected crash"};
  return names.at(static_cast<std::size_t>(kind));
}

void key_history::require(bool holds, violation kind, const observed &culprit,
                          const char *otherwise) const {
  if (holds) {
    return;
  }
  std::string text = std::string{otherwise} + ": " + describe(culprit);
  if (std::ssize(calls_) <= most_calls_shown) {
    for (const observed *each : calls_) {
      text += "\n      " + describe(*each);
    }
  }
  found_.violations[kind].push_back(text);
}

void check(const history &recorded, verdict &found) {
  std::deque<observed> storage;
  std::vector<const observed *> calls;
  for (const transaction &each : recorded.transactions) {
    check_transaction(each, recorded, found);
    const bool survived = recorded.state.journal.contains(each.id);
    for (const call &made : each.calls) {
      storage.push_back({made, &each, survived && !made.undone});
      calls.push_back(&storage.back());
    }
  }
  check_keys(calls, found);
  for (const auto rule : {check_money, check_documents, check_deliveries}) {
    rule({calls, found}, recorded.state, found);
  }
  check_server_log(recorded.server_log, found);
  for (const std::string &death : recorded.relay_deaths) {
    found.violations[violation::unexpected_crash].push_back(death);
  }
  for (const std::string &stall : recorded.stalls) {
    found.violations[violation::hang].push_back(stall);
  }
}

}  // namespace idem::test::torture
