// One attempt at a request of several transactions, from its committed claim to its end.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "idem/client.hpp"
#include "idem/steps.hpp"
#include "lease_keeper.hpp"
#include "progress.hpp"

namespace idem::detail {

/// An attempt lost its own claim, as opposed to one that its work happened to use.
struct taken_over : claim_not_held {
  taken_over(const claim_not_held &refusal, const held_claim &claim)
      : claim_not_held{refusal}, scope{claim.scope}, key{claim.key} {}

  std::string scope;
  std::string key;
};

class steps_attempt final : public steps {
 public:
  steps_attempt(client &db, held_claim claim, std::optional<isolation> level);

  /// Runs the work and completes the claim, or else releases it and throws. After a
  /// pqxx::in_doubt_error, only a new claim can tell how far the work has come.
  reply run(const steps_work &work);

  [[nodiscard]] const std::string &scope() const override { return claim_.scope; }
  [[nodiscard]] const std::string &key() const override { return claim_.key; }
  [[nodiscard]] const std::string &input() const override { return claim_.so_far.input; }
  [[nodiscard]] bool is_resumed() const override { return resumed_; }

 private:
  std::string transact_step(const std::string &name,
                            const step_work<pqxx::dbtransaction &> &work) override;
  std::string call_step(const std::string &name,
                        const step_work<const std::string &> &work) override;

  std::string once(const std::string &name, const std::function<std::string()> &step);
  std::string commit_step(const std::string &name, const step_work<pqxx::dbtransaction &> &work,
                          const transaction_options &options);
  void prepare_call(const std::string &name);
  void keep_lease(lease_keeper::clock::time_point asked_at);
  void require_certainty() const;
  void release_quietly();

  client &db_;
  held_claim claim_;
  const std::optional<isolation> level_;
  const bool resumed_;
  std::set<std::string> names_;
  bool in_step_ = false;
  bool in_doubt_ = false;
  std::optional<lease_keeper> keeper_;
};

}  // namespace idem::detail
