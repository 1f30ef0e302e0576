// The extension's own SQLSTATEs, and errors that several features raise.
#pragma once

#include "base/server.hpp"

namespace idem {

inline constexpr int kNotHolder = MAKE_SQLSTATE('I', 'D', '0', '0', '1');
inline constexpr int kStaleFence = MAKE_SQLSTATE('I', 'D', '0', '0', '2');
inline constexpr int kOppositeDecided = MAKE_SQLSTATE('I', 'D', '0', '0', '3');
inline constexpr int kFailedOutcome = MAKE_SQLSTATE('I', 'D', '0', '0', '4');

inline constexpr const char *kOrFailHint =
    "Pass or_fail => false to get this outcome as a result instead.";

// Raises ID004. The outcome is also the error's constraint name, where drivers can read it.
[[noreturn]] void fail_outcome(const char *function, const char *outcome, const char *detail,
                               const char *hint = kOrFailHint);

// Raises 40001.
[[noreturn]] void fail_serialization(const char *detail);

// Raises 25006 in a read-only transaction or on a standby. `action` completes "cannot ...".
void require_writable(const char *action);

}  // namespace idem
