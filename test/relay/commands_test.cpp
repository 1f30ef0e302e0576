// idem status, idem events and idem audit.

#include "fixture.hpp"

namespace idem::test {
namespace {

class Commands : public with_outbox {
 protected:
  finished_command idem(command arguments, const std::string &level = "monitor") {
    arguments.insert(arguments.end(), {"-d", db.at().as(db.make_role(level)).conninfo()});
    return run_idem(arguments);
  }

  /// What a JSON path finds in the output of a command with --json.
  lines query(command arguments, const std::string &path) {
    arguments.emplace_back("--json");
    return db.rows("SELECT jsonb_path_query($1, $2) #>> '{}'", {idem(arguments).output, path});
  }

  std::string make_dead(const outgoing &event) {
    auto id = emit(event);
    db.exec("SELECT idem_outbox_nack(receipt, 'HTTP 410', 'permanent') FROM idem_outbox_fetch()");
    return id;
  }
};

TEST_F(Commands, StatusIsOkWhileEventsAreYoung) {
  emit({""});
  const auto fine = idem({"status"});
  EXPECT_EQ(fine.status, 0);
  EXPECT_THAT(fine.output, testing::StartsWith("OK\n"));
  EXPECT_THAT(fine.output, testing::ContainsRegex("backlog +1\n"));
  EXPECT_THAT(query({"status"}, "$.ok"), ElementsAre("true"));

  const auto late = idem({"status", "--max-age", "1ms"});
  EXPECT_EQ(late.status, 1);
  EXPECT_THAT(late.output, HasSubstr("See that a relay is running"));
}

TEST_F(Commands, StatusSaysWhatIsStuckWhyWhatWaitsAndWhatFreesIt) {
  const std::string key = "order\x1b[2J";
  const auto id = make_dead({"", key});
  emit({"", key});
  emit({"", key});
  db.exec("SELECT idem_claim('shop', 'it''s', lease => '1 ms')");
  db.wait_for("SELECT count(*) = 1 FROM idem.abandoned");

  const auto shown = idem({"status"});
  EXPECT_EQ(shown.status, 1);
  EXPECT_THAT(shown.output, HasSubstr("NEEDS ATTENTION: 1 dead event; 1 abandoned request\n"));
  EXPECT_THAT(shown.output,
              testing::ContainsRegex(id + R"( +orders +order\\x1b\[2J +dead .* 2 +HTTP 410)"));
  EXPECT_THAT(shown.output, HasSubstr("idem events retry " + id));
  EXPECT_THAT(shown.output, HasSubstr("idem_takeover('shop', 'it''s')"));

  EXPECT_THAT(query({"status"}, "$.figures.dead_events"), ElementsAre("1"));
  EXPECT_THAT(query({"status"}, "$.stuck_events[*].key"), ElementsAre(key));
  EXPECT_THAT(query({"status"}, "$.abandoned_requests[*].key"), ElementsAre("it's"));
}

TEST_F(Commands, StatusNoticesAHalfMessageThatNobodySettles) {
  db.exec("SELECT idem_event_prepare('orders', 1, 'shop', check_after => '1 ms'), pg_sleep(0.002)");
  EXPECT_EQ(idem({"status"}).status, 0);
  EXPECT_THAT(idem({"status", "--max-age", "1ms"}).output, HasSubstr("1 half message unsettled"));
}

TEST_F(Commands, EventsAreListedDeadFirstAndFiltered) {
  const auto dead = make_dead({"", "1", "a.b"});
  const auto second = emit({"", "2", "a_b"});
  const auto third = emit({"", "2", "c"});

  EXPECT_THAT(query({"events"}, "$[*].id"), ElementsAre(dead, second, third));
  EXPECT_THAT(query({"events", "list", "--dead"}, "$[*].id"), ElementsAre(dead));
  EXPECT_THAT(query({"events", "--topic", "a_*"}, "$[*].id"), ElementsAre(second));
  EXPECT_THAT(query({"events", "--key", "2", "--limit", "1"}, "$[*].id"), ElementsAre(second));
  EXPECT_EQ(idem({"events", "--key", "'", "--json"}).output, "[]\n");
}

TEST_F(Commands, DeadEventsAreRetriedOrDiscardedByAnAdmin) {
  const auto retried = make_dead({"by id"});
  const auto discarded = make_dead({"discarded", "a"});
  make_dead({.payload = "by topic", .topic = "other"});
  const auto behind = emit({"behind", "a"});

  const auto refused = idem({"events", "discard", discarded});
  EXPECT_EQ(refused.status, 3);
  EXPECT_THAT(refused.errors, HasSubstr("admin"));
  const auto not_dead = idem({"events", "discard", behind}, "admin");
  EXPECT_EQ(not_dead.status, 1);
  EXPECT_THAT(not_dead.errors, HasSubstr("no dead event with id " + behind));

  EXPECT_EQ(idem({"events", "retry", retried}, "admin").output, "1 event retried\n");
  EXPECT_EQ(idem({"events", "retry", "--topic", "other", "--json"}, "admin").output,
            "{\"retried\": 1}\n");
  EXPECT_EQ(idem({"events", "discard", discarded}, "admin").status, 0);
  EXPECT_THAT(db.rows("SELECT payload FROM idem_outbox_fetch()"),
              UnorderedElementsAre("by id", "by topic", "behind"));
}

TEST_F(Commands, AListFilterIsRefusedWithRetryAndDiscard) {
  const auto id = make_dead({"", "b", "pay"});
  for (const std::string filter : {"--key=a", "--topic=other", "--limit=1", "--dead", "--stuck"}) {
    SCOPED_TRACE(filter);
    EXPECT_EQ(idem({"events", filter, "retry", "--topic", "pay"}, "admin").status, 2);
    EXPECT_EQ(idem({"events", filter, "discard", id}, "admin").status, 2);
    EXPECT_EQ(idem({"events", "list", filter, "discard", id}, "admin").status, 2);
  }
  EXPECT_EQ(status_of(id), "dead");
}

TEST_F(Commands, AValueThatTheServerCannotReadIsAWrongArgument) {
  EXPECT_EQ(idem({"events", "retry", "nonsense"}, "admin").status, 2);
  EXPECT_EQ(idem({"events", "discard", "nonsense"}, "admin").status, 2);
  EXPECT_EQ(idem({"events", "retry", "--topic", "a b"}, "admin").status, 2);
  EXPECT_EQ(idem({"events", "--key", "\xff"}).status, 2);
}

TEST_F(Commands, OutputThatCannotBeWrittenIsAnError) {
  for (const char *words :
       {"events --json", "audit", "status", "--help", "relay --check --to stdout:"}) {
    auto line = idem_command({"-d", db.at().conninfo()});
    line.insert(line.begin(), {"sh", "-c", std::string{"\"$@\" "} + words + " >/dev/full", "sh"});
    process child{line};
    EXPECT_EQ(child.wait(), 1) << words;
    EXPECT_THAT(child.errors(), HasSubstr("cannot write to standard output")) << words;
  }
}

TEST_F(Commands, AuditPrintsAScriptThatMendsWhatItFinds) {
  db.exec("CREATE TABLE person (id int PRIMARY KEY, email text UNIQUE, deleted_at timestamptz)");
  const auto found = idem({"audit"});
  EXPECT_EQ(found.status, 1);
  EXPECT_THAT(found.output, HasSubstr("person_email_key: blocks_reuse"));
  EXPECT_THAT(query({"audit"}, "$[*].problem"), ElementsAre("blocks_reuse"));

  output_of({"psql", "-X", "-v", "ON_ERROR_STOP=1", "-d", db.direct().conninfo(), "-f",
             write_scratch_file("fix", found.output)});
  EXPECT_EQ(idem({"audit"}).status, 0);
}

}  // namespace
}  // namespace idem::test
