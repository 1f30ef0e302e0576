// idem_transition on random machines, against a model that walks every path.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>

#include "support/support.hpp"

namespace {

struct machine_model {
  static constexpr int size = 5;

  std::set<std::pair<int, int>> edges;
  std::set<int> initial;
  int state = 0;
  std::set<int> spent;

  [[nodiscard]] bool is_origin(int candidate) const {
    return initial.empty()
               ? std::ranges::none_of(edges, [&](auto edge) { return edge.second == candidate; })
               : initial.contains(candidate);
  }

  void collect_paths(int at, std::set<int> path, std::vector<std::set<int>> &paths) const {
    if (!path.insert(at).second) {
      return;
    }
    if (at == state) {
      paths.push_back(path);
    }
    for (const auto &[from, to] : edges) {
      if (from == at) {
        collect_paths(to, path, paths);
      }
    }
  }

  [[nodiscard]] bool has_passed(int earlier) const {
    std::vector<std::set<int>> paths;
    for (int origin = 0; origin < size; ++origin) {
      if (is_origin(origin)) {
        collect_paths(origin, {}, paths);
      }
    }
    return !paths.empty() &&
           std::ranges::all_of(paths, [&](auto &path) { return path.contains(earlier); });
  }

  std::string transition(int to, std::optional<int> from, std::optional<int> ref) {
    if (ref && spent.contains(*ref)) {
      return "duplicate";
    }
    if (from && *from != state) {
      return "stale";
    }
    const bool applies = edges.contains({state, to});
    if (to != state && !applies && !has_passed(to)) {
      return "illegal";
    }
    if (ref) {
      spent.insert(*ref);
    }
    if (applies) {
      state = to;
      return "applied";
    }
    return to == state ? "already" : "passed";
  }
};

machine_model define_random_machine(idem::test::session &db, std::mt19937 &random) {
  machine_model model;
  std::string transitions;
  std::string initial;
  for (int from = 0; from < machine_model::size; ++from) {
    std::string next;
    for (int to = 0; to < machine_model::size; ++to) {
      if (to != from && random() % (to > from ? 2 : 6) == 0) {
        model.edges.emplace(from, to);
        next += (next.empty() ? "" : ",") + std::to_string(to);
      }
    }
    transitions += (from == 0 ? "\"" : ",\"") + std::to_string(from) + "\":[" + next + "]";
    if (random() % 4 == 0) {
      model.initial.insert(from);
      initial += (initial.empty() ? "" : ",") + std::to_string(from);
    }
  }
  model.state = static_cast<int>(random() % machine_model::size);
  db.exec(
      "DROP TABLE IF EXISTS t; CREATE TABLE t (id int PRIMARY KEY, state int);"
      "INSERT INTO t VALUES (1, " +
      std::to_string(model.state) + ")");
  db.exec("SELECT idem_machine_define('t', 'state', $1, nullif($2::text[], '{}'))",
          {"{" + transitions + "}", "{" + initial + "}"});
  return model;
}

TEST(MachineModel, AgreesOnEveryOutcome) {
  const auto seed = idem::test::setting("IDEM_TEST_SEED", 1);
  std::mt19937 random(seed);
  idem::test::database db;
  db.exec("SET client_min_messages = warning");
  const auto sometimes = [&](int limit) {
    return random() % 3 == 0 ? std::optional<int>{random() % limit} : std::nullopt;
  };
  const auto text = [](std::optional<int> number) {
    return number ? std::optional{std::to_string(*number)} : std::nullopt;
  };
  std::set<std::string> seen;
  for (auto round = idem::test::setting("IDEM_TEST_MACHINES", 60); round > 0; --round) {
    machine_model model = define_random_machine(db, random);
    for (int step = 0; step < 25; ++step) {
      const int to = static_cast<int>(random() % machine_model::size);
      const auto from = sometimes(machine_model::size);
      const auto ref = sometimes(4);
      const std::string outcome = model.transition(to, from, ref);
      seen.insert(outcome);
      ASSERT_EQ(db.value(R"(SELECT outcome, data -> 'state' FROM idem_transition(
                              't', '{"id": 1}', $1, $2, ref => $3, or_fail => false))",
                         {text(to), text(from), text(ref)}),
                outcome + '|' + std::to_string(model.state))
          << "seed " << seed << '\n'
          << db.value("SELECT idem_machine_diagram('t')");
    }
  }
  EXPECT_EQ(seen.size(), 6U);
}

}  // namespace
