#include "base/key_lock.hpp"

extern "C" {
#include "storage/lock.h"
#include "utils/resowner.h"
}

namespace idem {
namespace {

LOCKTAG tag_of(const Digest &digest) {
  constexpr uint16 kTagSpace = 26980;
  std::array<uint32, 2> words{};
  memcpy(words.data(), digest.bytes.data(), sizeof words);
  LOCKTAG tag;
  SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, words[0], words[1], kTagSpace);
  return tag;
}

// Under the statement's own resource owner, a later statement could not release the lock.
template <typename Action>
auto for_transaction(const Digest &digest, Action action) {
  const LOCKTAG tag = tag_of(digest);
  ResourceOwner statement = CurrentResourceOwner;
  CurrentResourceOwner = CurTransactionResourceOwner;
  const auto result = action(&tag);
  CurrentResourceOwner = statement;
  return result;
}

bool acquire_key(const Digest &digest, bool wait) {
  return for_transaction(digest, [wait](const LOCKTAG *tag) {
    return LockAcquire(tag, ExclusiveLock, false, !wait) != LOCKACQUIRE_NOT_AVAIL;
  });
}

}  // namespace

void lock_key(const Digest &digest) {
  acquire_key(digest, true);
}

bool try_lock_key(const Digest &digest) {
  return acquire_key(digest, false);
}

void unlock_key(const Digest &digest) {
  for_transaction(digest,
                  [](const LOCKTAG *tag) { return LockRelease(tag, ExclusiveLock, false); });
}

bool is_key_locked_by_another(const Digest &digest) {
  const LOCKTAG tag = tag_of(digest);
  int holders = 0;
  GetLockConflicts(&tag, ExclusiveLock, &holders);
  return holders > 0;
}

}  // namespace idem
