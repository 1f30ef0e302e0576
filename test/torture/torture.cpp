#include "torture/torture.hpp"

#include <algorithm>
#include <iomanip>
#include <iostream>

#include "torture/workload.hpp"

namespace idem::test::torture {
namespace {

/// Each round has new servers and its own history, so a run of any size needs the same room.
constexpr std::int64_t most_operations_per_round = 1'000'000;
constexpr std::int64_t fewest_operations_between_faults = 2'000;
constexpr std::size_t most_violations_shown = 3;

std::vector<const fault *> schedule_faults(const plan &wanted, dice &random) {
  std::vector<const fault *> schedule;
  for (bool is_first = true; std::ssize(schedule) < wanted.faults; is_first = false) {
    const std::ptrdiff_t dealt = std::ssize(schedule);
    for (const fault &kind : wanted.kinds) {
      schedule.insert(schedule.end(), is_first ? 1 : kind.weight, &kind);
    }
    std::shuffle(schedule.begin() + dealt, schedule.end(), random.engine);
  }
  schedule.resize(wanted.faults);
  return schedule;
}

history play_round(std::int64_t operations, std::span<const fault *const> faults, dice &random,
                   report &result) {
  history recorded;
  stage system;
  workload clients{system, random.below(INT32_MAX)};
  const auto run_until = [&](std::int64_t due) {
    for (due = std::max(due, system.operations + fewest_operations_between_faults);
         system.operations < due;) {
      wait_until("the clients get on", [&, seen = system.operations.load()] {
        return system.operations >= std::min(due, seen + fewest_operations_between_faults);
      });
    }
  };
  try {
    std::int64_t part = 0;
    for (const fault *next : faults) {
      run_until(operations * ++part / (std::ssize(faults) + 1));
      recorded.faults.push_back({next->kind, system.now(), INT64_MAX, next->causes});
      ++(next->inject(system, random) ? result.injected : result.skipped)[next->kind];
      recorded.faults.back().ended = system.now();
    }
    run_until(operations);
  } catch (const std::runtime_error &stall) {
    const std::string_view last = recorded.faults.empty() ? "none" : recorded.faults.back().kind;
    recorded.stalls.push_back(stall.what() + (", last fault: " + std::string{last}));
    std::cerr << recorded.stalls.back() << '\n';
    system.holds_prepared = false;
  }
  recorded.transactions = clients.finish();
  system.finish(recorded);
  return recorded;
}

template <class Counts>
void print_counts(std::ostream &out, const char *title, const Counts &counts) {
  std::int64_t total = 0;
  for (const auto &[name, count] : counts) {
    total += count;
  }
  out << title << ": " << total << '\n';
  for (const auto &[name, count] : counts) {
    out << std::setw(12) << count << "  " << name << '\n';
  }
}

}  // namespace

report carry_out(const plan &wanted) {
  isolate_mounts();
  dice random{wanted.seed, -1};
  const std::vector<const fault *> schedule = schedule_faults(wanted, random);
  const std::int64_t rounds = 1 + (wanted.operations - 1) / most_operations_per_round;
  report result;
  for (std::int64_t round = 0; round < rounds && result.violations.empty(); ++round) {
    std::cout << "seed " << wanted.seed << ", round " << round + 1 << " of " << rounds << std::endl;
    const std::span faults{schedule.begin() + wanted.faults * round / rounds,
                           schedule.begin() + wanted.faults * (round + 1) / rounds};
    const history recorded = play_round(1 + wanted.operations / rounds, faults, random, result);
    check(recorded, result);
    result.transactions += std::ssize(recorded.transactions);
    for (const transaction &each : recorded.transactions) {
      if (!each.sqlstate.empty()) {
        ++result.failures[each.sqlstate];
      }
    }
  }
  return result;
}

std::ostream &operator<<(std::ostream &out, const report &result) {
  print_counts(out, "operations checked", result.operations);
  out << "transactions: " << result.transactions << '\n';
  print_counts(out, "of which failed", result.failures);
  print_counts(out, "faults injected", result.injected);
  if (!result.skipped.empty()) {
    print_counts(out, "faults skipped, for want of the right to mount a tmpfs", result.skipped);
  }
  std::map<std::string_view, std::int64_t> violations;
  for (const auto &[kind, cases] : result.violations) {
    violations[name_of(kind)] = std::ssize(cases);
    for (std::size_t i = 0; i < std::min(cases.size(), most_violations_shown); ++i) {
      out << name_of(kind) << ": " << cases[i] << '\n';
    }
  }
  print_counts(out, "violations", violations);
  return out;
}

}  // namespace idem::test::torture
