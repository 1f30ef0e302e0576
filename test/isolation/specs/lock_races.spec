# The holder works in one session and renews in another, while a rival wants the lock.

setup {
  CREATE TABLE held AS SELECT idem_lock_acquire('job', 'holder', '1 hour') AS fence;
  CREATE FUNCTION fence() RETURNS bigint LANGUAGE sql AS 'SELECT fence FROM held';
}
teardown { DROP FUNCTION fence; DROP TABLE held; TRUNCATE idem.lock; }

session work
step w_begin { BEGIN; }
step w_snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM held; }
step w_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM held; }
step w_check { SELECT idem_lock_check('job', fence()); }
step w_check_new { DO $$ BEGIN PERFORM idem_lock_check('job', idem_lock_acquire('job', 'rival', '1 s')); END $$; }
step w_check_long { DO $$ BEGIN PERFORM idem_lock_check(name, fence) FROM idem.locks; END $$; }
step w_release { SELECT idem_lock_release('job', fence()); }
step w_new_name { SELECT idem_lock_acquire('new', 'holder') > 0 AS acquired; }
step w_commit { COMMIT; }
step w_rollback { ROLLBACK; }

session background
step b_begin { BEGIN; }
step b_renew { SELECT idem_lock_renew('job', fence()); }
step b_long { SELECT idem_lock_acquire(repeat('n', 1024), repeat('o', 1024)) > 0 AS acquired; }
step b_renew_long { SELECT idem_lock_renew(name, fence) FROM idem.locks; }
step b_again { SELECT idem_lock_acquire('job', 'holder', '2 hours') = fence() AS same; }
step b_release { SELECT idem_lock_release('job', fence()); }
step b_expire { UPDATE idem.lock SET lease_until = now(), expires_at = now(); }
step b_purge { DO $$ BEGIN PERFORM idem_purge(); END $$; }
step b_commit { COMMIT; }
step b_rollback { ROLLBACK; }

session rival
step r_snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM held; }
step r_acquire { SELECT idem_lock_acquire('job', 'rival') > fence() AS acquired; }
step r_undone { SAVEPOINT s; SELECT idem_lock_acquire('job', 'rival') > fence() AS acquired; ROLLBACK TO s; }
step r_new_name { SELECT idem_lock_acquire('new', 'rival') > 0 AS acquired; }
step r_rollback { ROLLBACK; }
step r_holders { SELECT owner FROM idem.locks; }

# A check holds off a takeover and the purge, but not a renewal or a release.
permutation w_begin w_check b_renew b_expire b_purge r_acquire w_commit r_acquire w_check_new
permutation w_begin w_check b_release r_acquire w_rollback r_acquire
permutation b_begin b_renew w_begin w_check b_commit b_expire r_acquire w_commit r_acquire
permutation b_long w_begin w_check_long b_renew_long w_commit

# Renewals do not fail the holder's snapshot, before its check or after.
permutation w_snapshot b_renew w_check b_renew w_check w_release w_commit r_acquire
permutation w_serializable b_renew w_check b_renew w_check w_commit

# A snapshot that may miss the last holder's work cannot use the lock.
permutation w_snapshot b_release r_acquire w_check_new w_rollback
permutation r_snapshot b_release r_acquire r_rollback r_acquire
permutation w_begin w_check b_expire r_snapshot w_commit r_acquire r_rollback r_acquire
permutation r_snapshot b_expire b_purge r_acquire r_rollback r_snapshot r_acquire r_rollback

# An acquisition that was rolled back is no work to miss.
permutation b_release r_snapshot r_undone r_acquire r_rollback

# Without a wait, an acquire never waits for an open transaction.
permutation w_begin w_new_name r_new_name w_rollback r_new_name
permutation w_begin w_release r_acquire b_again w_commit r_acquire

# A purge under way does not make a free lock look held.
permutation b_expire b_begin b_purge r_acquire b_commit r_holders
permutation b_expire b_begin b_purge r_acquire b_rollback b_again r_holders

# A release beats a renewal in flight, in either order.
permutation b_begin b_renew w_release b_commit r_holders
permutation w_begin w_release b_renew w_commit r_holders
permutation w_begin w_release b_renew w_rollback r_holders
