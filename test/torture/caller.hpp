// One client's connection. It varies how transactions begin and end, and records them.
#pragma once

#include <functional>
#include <optional>

#include "idem/idem.hpp"
#include "torture/dice.hpp"
#include "torture/stage.hpp"

namespace idem::test::torture {

/// A call with the token or event id that it takes or returns, which the checker does not need.
struct item : call {
  std::string text{};
};

using batch = std::vector<item>;

class caller {
 public:
  caller(stage &system, dice &random, bool is_networked)
      : system_{system}, random_{random}, is_networked_{is_networked} {}

  /// Calls a function of workload.sql for each item in a transaction, and fills in the answers.
  /// True if the commit was acknowledged. `before_commit` sees the answers earlier.
  bool transact(std::string_view function, batch &items,
                const std::function<void()> &before_commit = {});
  /// The same for a function whose own outcome is not checked: the calls that follow test its work.
  bool set_up(std::string_view function, batch &items);
  /// Makes one payment through client::run.
  void pay(client &pool, const call &payment);
  void purge();

  std::vector<transaction> recorded;

 private:
  /// Records a transaction that `body` runs on the connection, and how it fails.
  bool attempt(const std::function<void(transaction &)> &body);
  void begin(transaction &current);
  void ask(const transaction &current, std::string_view function, batch &items);
  void end(transaction &current);
  void keep(transaction finished);

  stage &system_;
  dice &random_;
  bool is_networked_;
  std::optional<session> db_;
  /// When each of the last two transactions began. A signal may arrive a little late.
  std::array<tick, 2> last_began_{};
  bool standby_wait_cancelled_ = false;
};

}  // namespace idem::test::torture
