// A database that uses every feature, and the check that a copy of it has lost nothing.
#pragma once

#include "support/support.hpp"

namespace idem::test::shop {

/// Runs test/keeps/NAME.sql.
void run_script(const endpoint &at, const std::string &name);

/// An empty database that belongs to shop_owner, in a cluster where roles.sql has run.
endpoint create_database(const cluster &home, const std::string &encoding = "UTF8");

/// The same, after schema.sql and data.sql.
endpoint create(const cluster &home, const std::string &encoding = "UTF8");

/// Every row of every table of the extension.
[[nodiscard]] lines stored_rows(const endpoint &at);

/// Fails the test unless the copy has these rows and carries on from them, which uses it up.
void expect_kept(const endpoint &copy, const lines &original_rows);

}  // namespace idem::test::shop
