// Requests that span several transactions. See client::run_steps.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "idem/run.hpp"
#include "idem/types.hpp"

namespace idem {

struct steps_options {
  /// Any bytes that the work needs in order to go on without its caller; see steps::input.
  std::string input{};
  /// For the transactions of steps::transact.
  std::optional<idem::isolation> isolation{};
};

/// The work of a request runs from its top on every attempt. A step that an earlier attempt
/// finished is not run again: it returns what it returned then.
///
/// A step returns a std::string of any bytes, or nothing. Each needs a name of its own, and none
/// may run inside another. Both kinds throw claim_not_held once another attempt has taken over.
class steps {
 public:
  steps() = default;
  steps(const steps &) = delete;
  steps &operator=(const steps &) = delete;
  virtual ~steps() = default;

  /// Runs `work(tx)` as client::transact does, and commits it with its checkpoint: exactly once.
  template <class Work>
  auto transact(const std::string &name, Work &&work) {
    return step<pqxx::dbtransaction &>(&steps::transact_step, name, work);
  }

  /// Runs `work(key)` outside any transaction, then checkpoints: at least once. `key` is a UUID
  /// that is the same on every attempt, for the outside service to recognise a repeat by.
  template <class Work>
  auto call(const std::string &name, Work &&work) {
    return step<const std::string &>(&steps::call_step, name, work);
  }

  [[nodiscard]] virtual const std::string &scope() const = 0;
  [[nodiscard]] virtual const std::string &key() const = 0;
  /// The steps_options::input of the attempt that began the work.
  [[nodiscard]] virtual const std::string &input() const = 0;
  /// Whether an earlier attempt began the work, so that a call may have been made already.
  [[nodiscard]] virtual bool is_resumed() const = 0;

 protected:
  template <class Argument>
  using step_work = std::function<std::string(Argument)>;

  virtual std::string transact_step(const std::string &name,
                                    const step_work<pqxx::dbtransaction &> &work) = 0;
  virtual std::string call_step(const std::string &name,
                                const step_work<const std::string &> &work) = 0;

 private:
  template <class Argument, class Kind, class Work>
  auto step(Kind kind, const std::string &name, Work &work) {
    if constexpr (std::is_void_v<std::invoke_result_t<Work &, Argument>>) {
      (this->*kind)(name, [&work](Argument argument) {
        work(argument);
        return std::string{};
      });
    } else {
      return (this->*kind)(name, std::ref(work));
    }
  }
};

struct abandoned_request {
  std::string scope;
  std::string key;
  /// The last checkpoint.
  std::string step;
};

/// The requests that client::finish_abandoned can go on with, longest abandoned first, and `limit`
/// at most. Needs the monitor level.
[[nodiscard]] std::vector<abandoned_request> abandoned_requests(pqxx::transaction_base &tx,
                                                                int limit = 100);

/// The same, among the scopes that start with `scope_prefix`. It is plain text, with no wildcards.
[[nodiscard]] std::vector<abandoned_request> abandoned_requests(pqxx::transaction_base &tx,
                                                                std::string_view scope_prefix,
                                                                int limit = 100);

namespace detail {
using steps_work = std::function<response(steps &)>;
}

}  // namespace idem
