// What is done to the system while the workload runs.
#pragma once

#include "torture/dice.hpp"
#include "torture/stage.hpp"

namespace idem::test::torture {

struct fault {
  std::string_view kind;
  /// How often it comes, beside the others.
  int weight;
  /// Returns with the system whole again; false if this machine cannot inject the fault.
  bool (*inject)(stage &, dice &);
  /// The SQLSTATEs, or classes, that clients may get from it.
  std::vector<std::string_view> causes;
};

[[nodiscard]] const std::vector<fault> &all_faults();

bool fail_over(stage &system, dice &random);
bool fail_over_after_cancelled_commits(stage &system, dice &random);

/// Gives this process and its later children mounts of their own, which end with them. Call it
/// before any server or thread starts. Without it, or without the right, fill_disk() is skipped.
void isolate_mounts();
bool fill_disk(stage &system, dice &random);

/// Lets the workload run into a fault for between a half of `longest` and the whole.
void linger(dice &random, std::chrono::milliseconds longest);

/// A condition on pg_stat_activity: the backends of clients, relays and the purge.
inline constexpr const char *other_backends =
    "backend_type IN ('client backend', 'idem purge') AND pid <> pg_backend_pid()";

}  // namespace idem::test::torture
