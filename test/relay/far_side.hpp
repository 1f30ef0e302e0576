// What each kind of sink delivers to, behind the one interface of the conformance suite.
#pragma once

#include "fixture.hpp"

namespace idem::test {

class far_side {
 public:
  /// `kind` is the scheme of a sink's URL.
  static std::unique_ptr<far_side> make(const std::string &kind);
  virtual ~far_side() = default;

  /// The TOML of a route to here. More settings can be appended.
  [[nodiscard]] virtual std::string route() const = 0;
  /// All that has arrived, in order for each key.
  virtual std::vector<message> received(const relay_process &relay) = 0;
};

/// One that is reached over a network.
class remote_side : public far_side {
 public:
  struct refusal {
    outgoing event;
    std::string error;
    std::string settings{};
  };

  /// Going down cuts the open connections too.
  virtual void set_down(bool down) = 0;
  /// An event that will not be accepted.
  [[nodiscard]] virtual refusal refused() const = 0;
  /// What the route has that no log may show.
  [[nodiscard]] virtual lines secrets() const = 0;
};

}  // namespace idem::test
