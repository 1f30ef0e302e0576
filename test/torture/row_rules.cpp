// Locks, guarded rows and money.
#include <array>

#include "torture/rules.hpp"

namespace idem::test::torture {
namespace {

/// Each write reads a counter and returns it raised by one, so a lost update repeats a value.
void check_counted(const key_history &calls, std::vector<const observed *> &writes) {
  std::sort(writes.begin(), writes.end(),
            [](const observed *a, const observed *b) { return a->value < b->value; });
  std::int64_t last = 0;
  for (const observed *write : writes) {
    calls.require(write->value != last, violation::double_effect, *write, "an update was lost");
    calls.require(write->value <= last + 1, violation::acknowledged_but_lost, *write,
                  "the write before it is gone");
    last = write->value;
  }
}

std::int64_t fence_of(const observed &made) {
  return made.is("acquired") ? made.value : made.argument;
}

void compare_totals(const std::map<std::int64_t, std::int64_t> &expected,
                    const std::map<std::int64_t, std::int64_t> &stored, const std::string &what,
                    violation kind, verdict &found) {
  for (const auto &[id, total] : expected) {
    const auto row = stored.find(id);
    if (row == stored.end() || row->second != total || total < 0) {
      found.violations[kind].push_back(
          what + ' ' + std::to_string(id) + " has " +
          (row == stored.end() ? "no row" : std::to_string(row->second)) + ", and its history " +
          std::to_string(total));
    }
  }
}

}  // namespace

void check_lock(const key_history &calls) {
  auto writes = calls.effects([](const observed &made) { return made.function == "write_fenced"; });
  check_counted(calls, writes);
  for (std::size_t i = 1; i < writes.size(); ++i) {
    calls.require(fence_of(*writes[i - 1]) <= fence_of(*writes[i]), violation::fence_out_of_order,
                  *writes[i], "it wrote after a later holder");
  }
  for (const observed *made : calls) {
    const bool outdated = calls.any([&](const observed &other) {
      if (&other == made || !other.is("acquired")) {
        return false;
      }
      if (other.value == fence_of(*made)) {
        return made->is("acquired") && other.may_have_committed();
      }
      return other.value > fence_of(*made) && other.precedes(*made);
    });
    calls.require(!outdated, violation::fence_out_of_order, *made, "the fence was not the latest");
  }
}

// A call's value is the version that it was told, and its extra the one that it expected.
void check_versions(const key_history &calls) {
  auto writes = calls.effects([](const observed &made) { return made.is("applied"); });
  check_counted(calls, writes);
  for (const observed *made : calls) {
    calls.require(made->is("applied") ? made->value == made->extra + 1 : made->value > made->extra,
                  violation::wrong_answer, *made, "the versions do not bear it out");
  }
}

void check_order(const key_history &calls) {
  // Placing an order moves it to state 0.
  const auto moves_to = [](std::int64_t state) {
    return [state](const observed &made) { return made.is("applied") && made.argument == state; };
  };
  const std::array moves{calls.only_effect(moves_to(0)), calls.only_effect(moves_to(paid)),
                         calls.only_effect(moves_to(shipped)),
                         calls.only_effect(moves_to(cancelled))};
  for (const observed *made : calls) {
    const auto require = [&](bool holds, const char *otherwise) {
      calls.require(holds, violation::wrong_answer, *made, otherwise);
    };
    const std::int64_t state = made->argument;
    const std::int64_t rival = state == cancelled ? paid : cancelled;
    const observed *same = moves.at(state);
    const observed *before = moves.at(state == shipped ? paid : order_state{});
    if (made->is("applied")) {
      require(same == nullptr || !same->precedes(*made), "the order had been there");
      require(!made->took_effect || state == 0 || (before != nullptr && moves.at(rival) == nullptr),
              "the machine has no such path");
    } else if (made->is("missing")) {
      require(moves[0] == nullptr || !moves[0]->precedes(*made), "the order had been placed");
    } else if (made->is("illegal")) {
      require(calls.any(moves_to(rival)) ||
                  (state == shipped && (before == nullptr || !before->precedes(*made))),
              "the move was legal");
    } else {
      require(calls.any(moves_to(made->is("passed") ? shipped : state)), "nobody moved it there");
      calls.require(same != nullptr || !made->is_acknowledged(), violation::acknowledged_but_lost,
                    *made, "the move that this confirmed is gone");
    }
  }
}

void check_money(const key_history &calls, const final_state &state, verdict &found) {
  std::map<std::int64_t, std::int64_t> balances;
  for (std::int64_t account = 0; account < account_count; ++account) {
    balances[account] = opening_balance;
  }
  // A payment's extra is what it moved, which is nothing if the payer was short.
  for (const observed *made : calls.effects([](const observed &each) {
         return each.function == "transfer" || each.function == "pay" ||
                each.function == "client::run";
       })) {
    const std::int64_t moved = made->is("applied") ? amount_of(made->key) : made->extra;
    balances[made->argument] -= moved;
    balances[made->detail] += moved;
  }
  compare_totals(balances, state.balances, "account", violation::money_not_conserved, found);
}

void check_documents(const key_history &calls, const final_state &state, verdict &found) {
  std::map<std::int64_t, std::int64_t> edits;
  for (const observed *made : calls.effects(
           [](const observed &each) { return each.function == "edit" && each.is("applied"); })) {
    ++edits[made->key];
  }
  compare_totals(edits, state.edits_by_document, "document", violation::acknowledged_but_lost,
                 found);
}

}  // namespace idem::test::torture
