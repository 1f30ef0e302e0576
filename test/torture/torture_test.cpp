#include "torture/torture.hpp"

#include <gmock/gmock.h>

#include <iostream>

namespace idem::test::torture {
namespace {

TEST(Torture, KeepsEveryPromise) {
  const report result = carry_out({.seed = setting("TORTURE_SEED", 1),
                                   .operations = setting("TORTURE_OPERATIONS", 50'000),
                                   .faults = setting("TORTURE_FAULTS", std::ssize(all_faults())),
                                   .kinds = all_faults()});
  std::cout << result;
  EXPECT_TRUE(result.violations.empty());
}

/// What a faulty extension would do: forget that requests were done, and drop events.
bool lose_stored_rows(stage &system, dice & /*random*/) {
  session db{system.direct()};
  system.relay(0).signal(SIGSTOP);
  system.relay(1).signal(SIGSTOP);
  for (const char *rows : {"idem.record WHERE scope = 'message'", "idem.event"}) {
    wait_until("there are rows to lose", [&] {
      return db.sqlstate(std::string{"WITH lost AS (DELETE FROM "} + rows +
                         " RETURNING 1) SELECT 1 / count(*) FROM lost") == "00000";
    });
  }
  system.restart_relay(0);
  system.restart_relay(1);
  return true;
}

TEST(Torture, NoticesASabotagedServer) {
  const std::array sabotage{fault{"lost rows", 1, lose_stored_rows, {"40P01"}}};
  const report result =
      carry_out({.seed = 1, .operations = 20'000, .faults = 5, .kinds = sabotage});
  EXPECT_TRUE(result.violations.contains(violation::double_effect)) << result;
  EXPECT_TRUE(result.violations.contains(violation::event_lost)) << result;
}

}  // namespace
}  // namespace idem::test::torture
