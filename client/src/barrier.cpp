#include "idem/barrier.hpp"

#include <array>

#include "call.hpp"
#include "outcome_names.hpp"

namespace idem {
namespace {

constexpr std::array<std::string_view, 5> barrier_op_names{"action", "compensate", "try", "confirm",
                                                           "cancel"};
constexpr std::array<std::string_view, 3> barrier_outcome_names{"run", "duplicate", "skip"};

}  // namespace

std::string_view to_string(barrier_outcome outcome) {
  return barrier_outcome_names.at(static_cast<std::size_t>(outcome));
}

barrier_outcome barrier(pqxx::transaction_base &tx, std::string_view gid, std::string_view branch,
                        barrier_op op, duration ttl) {
  const detail::row row =
      detail::call_one(tx, "SELECT idem_barrier($1, $2, $3, $4) AS outcome",
                       {gid, branch, barrier_op_names.at(static_cast<std::size_t>(op)), ttl});
  return detail::outcome_named<barrier_outcome>(barrier_outcome_names, row.text("outcome").value());
}

}  // namespace idem
