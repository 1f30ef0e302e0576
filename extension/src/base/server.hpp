// The server headers that every file needs. Include this before any other server header.
//
// ereport(ERROR) is a longjmp, so the whole extension keeps one rule: no exceptions, nothing with
// a destructor, memory from palloc. The transaction's abort releases whatever was held.
#pragma once

// These come first because the server redefines printf and its kin.
#include <algorithm>
#include <array>
#include <initializer_list>
#include <new>
#include <optional>
#include <span>
#include <string_view>
#include <tuple>
#include <utility>

// PostgreSQL 15 leaves this empty, and the Makefile hides whatever lacks it.
#define PGDLLEXPORT __attribute__((visibility("default")))

extern "C" {
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "fmgr.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
}
