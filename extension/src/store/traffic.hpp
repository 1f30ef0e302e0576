// Whether this backend has used the store lately, which is what starts the purge.
#pragma once

#include "base/shared.hpp"

namespace idem::store {

inline bool had_traffic = false;

inline void note_traffic() {
  // The purge is paced at commit, which is too late to attach to shared memory.
  shared();
  had_traffic = true;
}

}  // namespace idem::store
