#include "base/privileges.hpp"

#include "base/compat.hpp"
#include "base/function.hpp"

extern "C" {
#include "catalog/namespace.h"
#include "utils/inval.h"
#include "utils/syscache.h"
}

namespace idem {
namespace {

constexpr std::array kLevelNames{"app", "relay", "monitor", "backup", "admin"};

// For each level, the last role that was found to have it.
std::array<Oid, kLevelNames.size()> known_holders{};
uint64 privilege_changes = 0;

void forget_holders(Datum /*argument*/, int /*cache*/, uint32 /*hash*/) {
  known_holders = {};
  ++privilege_changes;
}

void watch_privileges() {
  static bool watching = false;
  if (!watching) {
    // DATABASEOID because the database's owner is a member of pg_database_owner.
    for (const int cache : {PROCOID, AUTHOID, AUTHMEMROLEMEM, DATABASEOID}) {
      CacheRegisterSyscacheCallback(cache, forget_holders, 0);
    }
    watching = true;
  }
}

const char *name_of(Level level) {
  return kLevelNames[static_cast<size_t>(level)];
}

bool has_marker(Level level, Oid role) {
  const Oid marker = GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid,
                                     CStringGetDatum(psprintf("level_%s", name_of(level))),
                                     PointerGetDatum(buildoidvector(nullptr, 0)),
                                     ObjectIdGetDatum(get_namespace_oid(kSchema, false)));
  return OidIsValid(marker) && compat::can_execute(marker, role);
}

}  // namespace

Level level_named(std::string_view name) {
  const auto *found = std::find(kLevelNames.begin(), kLevelNames.end(), name);
  if (found == kLevelNames.end()) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("unknown level \"%s\"", c_string(name)),
            errhint("The levels are app, relay, monitor, backup and admin."));
  }
  return static_cast<Level>(found - kLevelNames.begin());
}

bool has_level(Level level, Oid role) {
  Oid &known = known_holders[static_cast<size_t>(level)];
  if (known == role) {
    return true;
  }
  watch_privileges();
  const uint64 changes_before = privilege_changes;
  const bool has = has_marker(level, role) || has_marker(Level::admin, role);
  if (has && privilege_changes == changes_before) {
    known = role;
  }
  return has;
}

void require(Level level, Oid role) {
  if (!has_level(level, role)) {
    const char *role_name = GetUserNameFromId(role, false);
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
            errmsg("permission denied for idem: role \"%s\" lacks level \"%s\"", role_name,
                   name_of(level)),
            errhint("As the database's owner, run SELECT idem_grant(%s, '%s').",
                    quote_literal_cstr(role_name), name_of(level)));
  }
}

IDEM_FUNCTION(idem_require_level) {
  require(level_named(bytes_of(PG_GETARG_DATUM(0))));
  PG_RETURN_BOOL(true);
}

}  // namespace idem
