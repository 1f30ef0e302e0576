// A pool of connections that runs requests and transactions, with retries.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "idem/errors.hpp"
#include "idem/rows.hpp"
#include "idem/run.hpp"
#include "idem/steps.hpp"
#include "idem/types.hpp"

namespace idem {

namespace detail {
class pool;
class reserve_pool;
class steps_attempt;
}  // namespace detail

struct client_options {
  /// The most connections to keep. They are opened as they are needed. Locks and run_steps renew
  /// their leases on a second pool of this size, or of two.
  std::size_t pool_size = 8;
  /// Called on each new connection, to prepare statements or change settings.
  std::function<void(connection &)> on_connect{};
  /// How long a call keeps retrying, from its first failure. Zero means a single attempt.
  duration retry_deadline = default_retry_deadline;
  idem::isolation isolation = idem::isolation::server_default;
  /// How long a call waits for a free connection before it throws pool_exhausted.
  duration pool_timeout = std::chrono::seconds{30};
};

/// Thread-safe. It must outlive its calls.
///
/// Work is a callable that takes a pqxx::transaction_base &, or a pqxx::dbtransaction & to make
/// subtransactions. It must not commit or abort. It is run again after a deadlock, a serialisation
/// failure or a lost connection, so it should change nothing outside its transaction; when the
/// deadline passes, the last such failure is thrown. Any other exception rolls back and passes
/// through.
class client {
 public:
  /// Takes a libpq connection string or URI; "" uses the PG* environment variables. It connects at
  /// once, so a wrong address or password throws pqxx::broken_connection here.
  explicit client(std::string connection_string = {}, client_options options = {});
  client(client &&other) noexcept;
  client &operator=(client &&other) noexcept;
  ~client();

  /// Does the work of a request exactly once, or returns the response of the call that did.
  /// Work returns a std::string, an idem::response or nothing.
  ///
  /// Throws in_progress, mismatch or resumed without running the work. Throws
  /// pqxx::in_doubt_error if the reply to COMMIT was lost and the deadline passed before the
  /// server could be asked; the same call, later, settles it.
  template <class Work>
  reply run(const request &asked, Work &&work, const transaction_options &options = {}) {
    return run_request(asked, detail::responding(work), options);
  }

  /// As run, for work that calls the outside world. Work takes an idem::steps &, and does all that
  /// has an effect in its named steps. The claim's lease is renewed in the background.
  ///
  /// An exception releases the claim and passes through; finished steps stay finished, and the next
  /// call with the key goes on after them. Throws in_progress or mismatch without running the work,
  /// and claim_not_held if another attempt took over.
  template <class Work>
  reply run_steps(const request &asked, Work &&work, const steps_options &options = {}) {
    return run_request_steps(asked, detail::responding<steps>(work), options);
  }

  /// For a sweeper: goes on with a request of run_steps whose holder is gone, without its caller.
  /// Empty if the key is held, unknown, or has begun no step. Needs the admin level.
  template <class Work>
  std::optional<reply> finish_abandoned(const std::string &scope, const std::string &key,
                                        Work &&work, std::optional<idem::isolation> level = {}) {
    return finish_request_steps(scope, key, detail::responding<steps>(work), level);
  }

  /// Runs work in a plain transaction, commits, and returns what work returned.
  /// If the reply to COMMIT is lost it throws pqxx::in_doubt_error, unless options.idempotent.
  template <class Work>
  auto transact(Work &&work, const transaction_options &options = {}) {
    using result = std::decay_t<std::invoke_result_t<Work &, pqxx::dbtransaction &>>;
    if constexpr (std::is_void_v<result>) {
      run_transaction(std::ref(work), options);
    } else {
      std::optional<result> returned;
      run_transaction([&](pqxx::dbtransaction &tx) { returned.emplace(work(tx)); }, options);
      return std::move(returned).value();
    }
  }

  /// Reads a row, asks `change` for the columns to change, and writes them if the row's version is
  /// still the same. If not, it pauses and starts over, so `change` should have no other effect.
  ///
  /// Throws failed_outcome if the row is missing or deleted, or is still being changed by others
  /// when the retry deadline passes. A lost reply to COMMIT is handled as by transact.
  rows::result update(const rows::address &row, const rows::change &change,
                      const transaction_options &options = {});

  [[nodiscard]] const std::string &connection_string() const;
  [[nodiscard]] const client_options &options() const;

 private:
  friend class detail::reserve_pool;
  friend class detail::steps_attempt;

  reply run_request(const request &asked, const detail::request_work &work,
                    const transaction_options &options);
  reply run_request_steps(const request &asked, const detail::steps_work &work,
                          const steps_options &options);
  std::optional<reply> finish_request_steps(const std::string &scope, const std::string &key,
                                            const detail::steps_work &work,
                                            std::optional<idem::isolation> level);
  void run_transaction(const std::function<void(pqxx::dbtransaction &)> &work,
                       const transaction_options &options, bool is_step = false);

  std::unique_ptr<detail::pool> pool_;
  std::unique_ptr<detail::reserve_pool> reserve_;
};

}  // namespace idem
