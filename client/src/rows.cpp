#include "idem/rows.hpp"

#include <array>

#include "backoff.hpp"
#include "call.hpp"
#include "idem/client.hpp"
#include "outcome_names.hpp"

namespace idem::rows {
namespace {

constexpr std::array<std::string_view, 16> row_outcome_names{
    "applied", "found",   "exists",  "duplicate", "already", "passed", "locked",   "live",
    "stale",   "missing", "deleted", "mismatch",  "refused", "busy",   "conflict", "illegal"};

result result_in(const detail::row &row) {
  return {detail::outcome_named<outcome>(row_outcome_names, row.text("outcome").value()),
          row.integer("version"), row.text("data")};
}

result call_guarded(pqxx::transaction_base &tx, const std::string &call,
                    std::initializer_list<detail::argument> arguments) {
  return result_in(detail::call_one(tx, "SELECT * FROM " + call, arguments));
}

std::optional<std::string> text_of(const std::optional<amount> &number) {
  return number ? std::optional{number->text()} : std::nullopt;
}

}  // namespace

std::string_view to_string(outcome named) {
  return row_outcome_names.at(static_cast<std::size_t>(named));
}

result get(pqxx::transaction_base &tx, const address &row, const call_options &options) {
  return call_guarded(tx, "idem_get($1, $2, $3)", {row.table, row.key, options.or_fail});
}

result update(pqxx::transaction_base &tx, const address &row, std::int64_t version,
              std::string_view changes, const call_options &options) {
  return call_guarded(tx, "idem_update($1, $2, $3, $4, $5)",
                      {row.table, row.key, version, changes, options.or_fail});
}

result insert(pqxx::transaction_base &tx, std::string_view table, std::string_view fields,
              const insert_options &options) {
  return call_guarded(tx, "idem_insert($1, $2, $3, $4, $5)",
                      {table, fields, options.unique_by, options.compare, options.or_fail});
}

result remove(pqxx::transaction_base &tx, const address &row, const remove_options &options) {
  return call_guarded(tx, "idem_delete($1, $2, $3, 1, $4)",
                      {row.table, row.key, options.version, options.or_fail});
}

std::vector<result> remove_matching(pqxx::transaction_base &tx, const address &filter,
                                    int max_rows) {
  std::vector<result> removed;
  for (const detail::row &row :
       detail::call(tx, "SELECT * FROM idem_delete($1, $2, NULL, $3) WHERE outcome = 'applied'",
                    {filter.table, filter.key, max_rows})) {
    removed.push_back(result_in(row));
  }
  return removed;
}

result restore(pqxx::transaction_base &tx, const address &row, const call_options &options) {
  return call_guarded(tx, "idem_restore($1, $2, $3)", {row.table, row.key, options.or_fail});
}

result lock(pqxx::transaction_base &tx, const address &row, const lock_options &options) {
  return call_guarded(tx, "idem_lock_row($1, $2, $3, $4, $5)",
                      {row.table, row.key, options.expect, options.wait, options.or_fail});
}

result adjust(pqxx::transaction_base &tx, const address &row, std::string_view column,
              const amount &delta, std::string_view ref, const adjust_options &options) {
  return call_guarded(tx, "idem_adjust($1, $2, $3, $4, $5, $6, $7, $8, $9)",
                      {row.table, row.key, column, delta.text(), ref, text_of(options.min),
                       text_of(options.max), options.ttl, options.or_fail});
}

result transition(pqxx::transaction_base &tx, const address &row, std::string_view to_state,
                  const transition_options &options) {
  return call_guarded(tx, "idem_transition($1, $2, $3, $4, $5, $6, $7, $8, $9)",
                      {row.table, row.key, to_state, options.from_state, options.changes,
                       options.version, options.ref, options.column, options.or_fail});
}

}  // namespace idem::rows

namespace idem {

rows::result client::update(const rows::address &row, const rows::change &change,
                            const transaction_options &options) {
  detail::backoff backoff{options.retry_deadline.value_or(this->options().retry_deadline)};
  for (;;) {
    rows::result written = transact(
        [&](pqxx::transaction_base &tx) {
          rows::result current = rows::get(tx, row);
          const std::optional<std::string> changes = change(current);
          // Without a version column, the server refuses any version, and says how to add one.
          return changes ? rows::update(tx, row, current.version.value_or(0), *changes,
                                        {.or_fail = false})
                         : current;
        },
        options);
    if (written.outcome == rows::outcome::applied || written.outcome == rows::outcome::found) {
      return written;
    }
    if (!backoff.pause()) {
      throw failed_outcome{"update of row " + row.key + " of table " + row.table +
                               " failed with outcome \"" +
                               std::string{rows::to_string(written.outcome)} + '"',
                           "", "ID004"};
    }
  }
}

}  // namespace idem
