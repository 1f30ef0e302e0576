// A fixed number of slots, each with a session or none yet, lent in order of asking.
#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "idem/client.hpp"
#include "session.hpp"

namespace idem::detail {

class pool {
 public:
  /// A session for one attempt. Giving it back rolls back what is open.
  class loan {
   public:
    /// Throws pool_exhausted, pqxx::broken_connection or what on_connect throws.
    explicit loan(pool &lender) : lender_{lender}, session_{lender.take()} {}
    loan(const loan &) = delete;
    loan &operator=(const loan &) = delete;
    ~loan();

    [[nodiscard]] session &get() const { return *session_; }

   private:
    pool &lender_;
    std::unique_ptr<session> session_;
  };

  pool(std::string connection_string, client_options options);

  [[nodiscard]] const std::string &connection_string() const { return connection_string_; }
  [[nodiscard]] const client_options &options() const { return options_; }

 private:
  using slot = std::unique_ptr<session>;
  enum class turn { next, last };

  struct waiter {
    std::condition_variable served;
    std::optional<slot> given;
  };

  slot take();
  slot wait_for_slot();
  void give_back(slot returned, turn place);

  const std::string connection_string_;
  const client_options options_;
  std::mutex mutex_;
  std::deque<slot> free_;
  std::deque<waiter *> waiters_;
};

}  // namespace idem::detail
