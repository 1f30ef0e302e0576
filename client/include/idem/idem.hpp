// The whole C++ client of pg_idem.
#pragma once

#include "idem/client.hpp"
#include "idem/errors.hpp"
#include "idem/requests.hpp"
#include "idem/run.hpp"
#include "idem/types.hpp"
