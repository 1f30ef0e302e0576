// Several statements in one round trip, through libpq's pipeline mode.
#pragma once

#include <libpq-fe.h>

#include <initializer_list>
#include <memory>
#include <span>
#include <string>

#include "binary_format.hpp"
#include "idem/types.hpp"

namespace idem::detail {

struct statement {
  const char *name;
  const char *sql;
};

struct clear_result {
  void operator()(PGresult *result) const { PQclear(result); }
};
using raw_result = std::unique_ptr<PGresult, clear_result>;

/// A batch has one Sync, at its end, so the server skips whatever follows a statement that fails.
/// Between batches the connection is free for libpqxx, except after send_unawaited().
class pipeline {
 public:
  explicit pipeline(PGconn *raw) : raw_{raw} {}

  /// Prepares every statement that will be queued, if the connection leads straight to one backend.
  /// Behind a pooler, the next transaction may be served by a backend that never saw them.
  void prepare_if_direct(std::span<const statement> statements);

  /// Whoever finds that prepared statements are lost clears this.
  [[nodiscard]] bool &is_prepared() { return prepared_; }

  void queue(const statement &next, std::initializer_list<binary_value> values = {});

  /// Sends the batch and returns its last rows, in binary format. Throws its first error, or
  /// pqxx::broken_connection.
  raw_result send();

  /// Sends the batch and leaves its results for the next one to throw away.
  void send_unawaited();

  /// Whether the last batch was sent, and never awaited.
  [[nodiscard]] bool is_unawaited() const { return unawaited_ && !queuing_; }
  [[nodiscard]] bool is_broken() const { return broken_; }

 private:
  struct results {
    raw_result rows;
    raw_result first_error;
  };

  void start_batch();
  void end_batch();
  results read_batch();
  void discard_unawaited();
  void check(int libpq_succeeded);
  [[noreturn]] void fail(const char *message);

  PGconn *raw_;
  bool broken_ = false;
  bool prepared_ = false;
  bool queuing_ = false;
  bool unawaited_ = false;
};

}  // namespace idem::detail
