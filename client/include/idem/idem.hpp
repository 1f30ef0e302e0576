// The whole C++ client of pg_idem.
#pragma once

#include "idem/barrier.hpp"
#include "idem/client.hpp"
#include "idem/errors.hpp"
#include "idem/events.hpp"
#include "idem/http.hpp"
#include "idem/lock.hpp"
#include "idem/prepared.hpp"
#include "idem/requests.hpp"
#include "idem/rows.hpp"
#include "idem/run.hpp"
#include "idem/steps.hpp"
#include "idem/tokens.hpp"
#include "idem/types.hpp"
