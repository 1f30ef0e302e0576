// A role has a level when it may execute that level's marker function, idem.level_NAME().
#pragma once

#include "base/server.hpp"

namespace idem {

inline constexpr const char *kSchema = "idem";

// admin includes the others.
enum class Level { app, relay, monitor, backup, admin };

// Raises 22023 for an unknown name.
Level level_named(std::string_view name);

// Raises 42501 unless the role has the level.
void require(Level level, Oid role = GetUserId());

bool has_level(Level level, Oid role = GetUserId());

}  // namespace idem
