// The typed wrappers of the request functions.
#include <gmock/gmock.h>

#include <idem/idem.hpp>

#include "support/support.hpp"

namespace {

using namespace std::literals;
using idem::claim_outcome;
using testing::UnorderedElementsAre;

class Requests : public testing::Test {
 protected:
  /// Runs one call in a transaction of its own.
  template <class Call>
  auto committed(Call call) {
    return client.transact(call);
  }

  idem::claim_result claim(const idem::request &asked) {
    return committed([&](auto &tx) { return idem::claim(tx, asked); });
  }

  idem::claim_result lookup() {
    return committed([](auto &tx) { return idem::lookup(tx, "s", "k"); });
  }

  idem::test::database db;
  idem::client client{db.conninfo()};
};

TEST_F(Requests, ClaimCheckpointReleaseResumeAndComplete) {
  const idem::request asked{.scope = "s", .key = "k", .request = "[1]", .lease = 1h};
  EXPECT_EQ(lookup().outcome, claim_outcome::unknown);
  const idem::claim_result first = claim(asked);
  EXPECT_EQ(first.outcome, claim_outcome::claimed);
  EXPECT_EQ(first.attempt, 1);

  const idem::claim_result held = claim(asked);
  EXPECT_EQ(held.outcome, claim_outcome::in_progress);
  EXPECT_THAT(held.retry_after, testing::Optional(testing::Gt(0s)));
  EXPECT_EQ(held.attempt, std::nullopt);

  committed([&](auto &tx) {
    idem::renew(tx, "s", "k", 2h, first.attempt);
    idem::checkpoint(tx, "s", "k", "charged", R"({"id": 7})", first.attempt);
    idem::release(tx, "s", "k", first.attempt);
  });
  const idem::claim_result second = claim(asked);
  EXPECT_EQ(idem::to_string(second.outcome), "resumed");
  EXPECT_EQ(second.step, "charged");
  EXPECT_EQ(second.state, R"({"id": 7})");

  const idem::response answer{.body = "a\0\xff"s, .meta = R"({"status": 201})"};
  committed([&](auto &tx) { idem::complete(tx, "s", "k", answer, second.attempt); });
  EXPECT_EQ(lookup().body, answer.body);
  EXPECT_EQ(lookup().meta, answer.meta);
  EXPECT_EQ(claim({.scope = "s", .key = "k"}).outcome, claim_outcome::mismatch);

  EXPECT_TRUE(committed([](auto &tx) { return idem::forget(tx, "s", "k"); }));
  EXPECT_FALSE(committed([](auto &tx) { return idem::forget(tx, "s", "k"); }));
}

TEST_F(Requests, ATakeoverShutsTheOldHolderOut) {
  const idem::claim_result old = claim({.scope = "s", .key = "k", .lease = 1us});
  EXPECT_EQ(lookup().outcome, claim_outcome::abandoned);
  EXPECT_EQ(committed([](auto &tx) { return idem::takeover(tx, "s", "k"); }).attempt, 2);
  EXPECT_THROW(committed([&](auto &tx) { idem::complete(tx, "s", "k", {}, old.attempt); }),
               idem::claim_not_held);
}

TEST_F(Requests, OnceIsTrueOnceAndRefusesAnUnfinishedClaim) {
  const auto once = [](auto &tx) { return idem::once(tx, "s", "k", idem::forever); };
  EXPECT_TRUE(committed(once));
  EXPECT_FALSE(committed(once));
  EXPECT_EQ(db.value("SELECT expires_at > now() + '999 years' FROM idem.requests"), "t");

  ASSERT_EQ(claim({.scope = "s", .key = "open"}).outcome, claim_outcome::claimed);
  EXPECT_THROW(committed([](auto &tx) { return idem::once(tx, "s", "open"); }),
               idem::failed_outcome);
}

TEST_F(Requests, OnceEachKeepsAwkwardKeysAsText) {
  const auto once_each = [&](const std::vector<std::string> &keys) {
    return committed([&](auto &tx) { return idem::once_each(tx, "s", keys); });
  };
  const std::vector<std::string> keys{"NULL", "a,b", R"(q"\)", " {x} ", "');--", "żółć"};
  EXPECT_THAT(once_each(keys), testing::UnorderedElementsAreArray(keys));
  EXPECT_THAT(once_each({"a,b", "new", "new"}), UnorderedElementsAre("new"));
  EXPECT_THAT(once_each({}), testing::IsEmpty());
  EXPECT_THROW(once_each({"a\0b"s}), pqxx::data_exception);
}

TEST_F(Requests, AKeyWithANulIsRefusedRatherThanCut) {
  EXPECT_THROW(claim({.scope = "s", .key = "k\0one"s}), pqxx::data_exception);
  EXPECT_EQ(lookup().outcome, claim_outcome::unknown);
}

}  // namespace
