// Requests, messages, tokens, refs and barriers.
#include "torture/rules.hpp"

namespace idem::test::torture {
namespace {

bool spends_key(const observed &made) {
  return made.is("claimed") || made.is("true") || made.is("consumed") || made.is("applied");
}

bool is_repeat(const observed &made) {
  return made.is("replay") || made.is("false") || made.is("used") || made.is("duplicate");
}

/// The answer says that the work is done, which binds even if its own transaction then fails.
bool vouches(const observed &made) {
  return is_repeat(made) && made.within->synchronous;
}

/// Whether any client had been told that the work was done when `made` began.
bool was_known_done(const key_history &calls, const observed *work, const observed &made) {
  return (work != nullptr && work->precedes(made)) || calls.any([&](const observed &other) {
    return vouches(other) && other.within->ended < made.within->began;
  });
}

void check_repeat(const key_history &calls, const observed *work, const observed &made) {
  if (!is_repeat(made)) {
    calls.require(made.is("mismatch") || !was_known_done(calls, work, made),
                  violation::wrong_answer, made, "the key was already finished");
  } else if (vouches(made)) {
    calls.require(work != nullptr, violation::acknowledged_but_lost, made,
                  "the work that this confirmed is gone");
    calls.require(work == nullptr || work->value == made.value, violation::unequal_replay, made,
                  "the first response was another");
  }
}

bool starts_attempt(const observed &made) {
  return made.is("claimed") || made.is("resumed");
}

bool does_step(const observed &made) {
  return made.function == "do_step" && made.is("done");
}

void check_attempt(const key_history &calls, const observed &claim) {
  calls.only_effect(
      [&](const observed &other) { return starts_attempt(other) && other.value == claim.value; });
  const auto earlier_steps = calls.effects(
      [&](const observed &other) { return does_step(other) && other.argument < claim.value; });
  calls.require(std::ssize(earlier_steps) == claim.extra, violation::wrong_answer, claim,
                "its checkpoint is not the last step of the earlier attempts");
}

void check_holder(const key_history &calls, const observed &made) {
  const auto supersedes = [&](const observed &other) {
    return starts_attempt(other) && other.value > made.argument;
  };
  if (made.is("done")) {
    calls.require(!calls.any([&](const observed &other) {
      return supersedes(other) && other.precedes(made);
    }),
                  violation::wrong_answer, made, "the claim had been taken over");
  } else {
    calls.require(calls.any([&](const observed &other) {
      return supersedes(other) && other.may_have_committed();
    }),
                  violation::wrong_answer, made, "nobody took the claim over");
  }
}

}  // namespace

void check_spent_once(const key_history &calls) {
  const observed *work = calls.only_effect(spends_key);
  for (const observed *made : calls) {
    check_repeat(calls, work, *made);
    const auto was_spent_by = [&](bool same_request) {
      return calls.any([&](const observed &other) {
        return spends_key(other) && other.may_have_committed() &&
               (made->function != "request" || (other.argument == made->argument) == same_request);
      });
    };
    if (made->is("mismatch")) {
      calls.require(was_spent_by(false), violation::wrong_answer, *made, "no request differed");
    } else if (is_repeat(*made)) {
      calls.require(was_spent_by(true), violation::wrong_answer, *made, "nobody made this request");
    }
  }
}

// A call's value and extra are the server's clock before and after it.
void check_expiring(const key_history &calls) {
  const auto surely_covers = [](const observed &first, const observed &second) {
    return second.extra < first.value + brief_ttl_microseconds;
  };
  for (const observed *made : calls) {
    if (made->is("false")) {
      calls.require(calls.any([&](const observed &other) {
        return other.is("true") && other.may_have_committed() && other.value <= made->extra &&
               made->value <= other.extra + brief_ttl_microseconds;
      }),
                    violation::wrong_answer, *made, "the key was new, or had expired");
    } else {
      calls.require(!calls.any([&](const observed &other) {
        const bool both_count = other.precedes(*made) || (other.took_effect && made->took_effect);
        return &other != made && other.is("true") && both_count && surely_covers(other, *made) &&
               surely_covers(*made, other);
      }),
                    violation::double_effect, *made, "it was done twice within the ttl");
    }
  }
}

void check_steps(const key_history &calls) {
  const observed *completion = nullptr;
  for (std::int64_t step = 1; step <= last_step; ++step) {
    const observed *done = calls.only_effect(
        [&](const observed &made) { return does_step(made) && made.detail == step; });
    if (done != nullptr && step > 1) {
      calls.require(completion != nullptr && completion->argument <= done->argument,
                    violation::wrong_answer, *done, "it did not follow the step before");
    }
    completion = done;
  }
  for (const observed *made : calls) {
    if (made->is("done") || made->is("not_held")) {
      check_holder(calls, *made);
      continue;
    }
    check_repeat(calls, completion, *made);
    if (starts_attempt(*made) && made->took_effect) {
      check_attempt(calls, *made);
    }
  }
}

void check_barrier(const key_history &calls) {
  const observed *step = calls.only_effect(
      [](const observed &made) { return made.is("run") && made.argument == forward; });
  const observed *decision = calls.only_effect(
      [](const observed &made) { return made.is("run") && made.argument != forward; });
  for (const observed *made : calls) {
    const auto require = [&](bool holds, const char *otherwise) {
      calls.require(holds, violation::wrong_answer, *made, otherwise);
    };
    const observed *same = made->argument == forward ? step : decision;
    const bool binds = made->within->synchronous;
    if (made->is("run")) {
      require(same == nullptr || !same->precedes(*made), "that was already settled");
      require(!made->took_effect || step != nullptr, "its step never ran");
    } else if (made->is("duplicate")) {
      calls.require(!binds || (same != nullptr && same->argument == made->argument),
                    violation::acknowledged_but_lost, *made, "what this confirmed is gone");
    } else if (made->is("skip")) {
      // An undo that comes first bars the step only once it commits.
      const bool is_final = made->argument == forward ? binds : made->took_effect;
      require(step == nullptr || !(is_final || step->precedes(*made)), "the step ran");
    } else {
      const bool opposed = decision != nullptr && decision->argument != made->argument;
      const bool early = made->argument == confirm && (step == nullptr || !step->precedes(*made));
      require(made->argument != forward && (opposed || early || !binds), "nothing forbade it");
    }
  }
}

}  // namespace idem::test::torture
