// The checker's rules. Each judges all the calls that were made about one key.
#pragma once

#include <algorithm>
#include <span>

#include "torture/checker.hpp"

namespace idem::test::torture {

/// A call, and what became of its transaction.
struct observed : call {
  const transaction *within = nullptr;
  bool took_effect = false;

  [[nodiscard]] bool is(std::string_view answer) const { return outcome == answer; }
  [[nodiscard]] bool is_acknowledged() const {
    return !undone && within->end == ending::acknowledged;
  }
  /// Others may have seen its effect, even if a fault then lost it.
  [[nodiscard]] bool may_have_committed() const {
    return !undone && within->end != ending::rolled_back;
  }
  [[nodiscard]] bool precedes(const observed &later) const {
    return is_acknowledged() && within->ended < later.within->began;
  }
};

class key_history {
 public:
  key_history(std::span<const observed *const> calls, verdict &found)
      : calls_{calls}, found_{found} {}

  [[nodiscard]] auto begin() const { return calls_.begin(); }
  [[nodiscard]] auto end() const { return calls_.end(); }

  template <class Test>
  [[nodiscard]] bool any(Test test) const {
    return std::any_of(begin(), end(), [&](const observed *each) { return test(*each); });
  }

  /// The calls that pass the test and took effect.
  template <class Test>
  [[nodiscard]] std::vector<const observed *> effects(Test test) const {
    std::vector<const observed *> passed;
    std::copy_if(begin(), end(), std::back_inserter(passed),
                 [&](const observed *each) { return each->took_effect && test(*each); });
    return passed;
  }

  /// As effects(), where more than one is a violation. Null for none.
  template <class Test>
  const observed *only_effect(Test test) const {
    const std::vector<const observed *> passed = effects(test);
    if (passed.size() > 1) {
      require(false, violation::double_effect, *passed[1], "it was done twice");
    }
    return passed.empty() ? nullptr : passed.front();
  }

  void require(bool holds, violation kind, const observed &culprit, const char *otherwise) const;

 private:
  std::span<const observed *const> calls_;
  verdict &found_;
};

void check_spent_once(const key_history &calls);
void check_expiring(const key_history &calls);
void check_steps(const key_history &calls);
void check_barrier(const key_history &calls);
void check_lock(const key_history &calls);
void check_versions(const key_history &calls);
void check_order(const key_history &calls);
void check_resolution(const key_history &calls);

// These judge all calls together, against the final state.
void check_money(const key_history &calls, const final_state &state, verdict &found);
void check_documents(const key_history &calls, const final_state &state, verdict &found);
void check_deliveries(const key_history &calls, const final_state &state, verdict &found);

}  // namespace idem::test::torture
