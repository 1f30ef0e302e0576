# Two callers with one key.

setup { CREATE TABLE effects (n int); }
teardown { DROP TABLE effects; DELETE FROM idem.record WHERE scope = 'race'; }

session holder
setup { BEGIN; }
step claim { SELECT outcome FROM idem_claim('race', 'k', '1'); }
step claim_many { SELECT count(*) FROM generate_series(1, 40) g, idem_claim('race', g::text); }
step savepoint { SAVEPOINT s; }
step complete { SELECT idem_complete('race', 'k', 'first'); }
step rollback_to { ROLLBACK TO s; }
step commit { COMMIT; }
step rollback { ROLLBACK; }
teardown { SET client_min_messages = error; ROLLBACK; }

session twin
step retry { SELECT outcome, response FROM idem_claim('race', 'k', '1'); }
step other_request { SELECT outcome FROM idem_claim('race', 'k', '2'); }
step lookup { SELECT outcome FROM idem_lookup('race', 'k'); }
step wait { SELECT outcome, response FROM idem_claim('race', 'k', '1', wait => '5 min'); }
step wait_briefly { SELECT outcome FROM idem_claim('race', 'k', '1', wait => '20 ms'); }
step snapshot { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM effects; }
step twin_commit { COMMIT; }

session third
step open_replay {
  BEGIN;
  SELECT outcome FROM idem_claim('race', 'k', '1');
}
step third_commit { COMMIT; }

# Held first by the lock, then by the uncommitted row.
permutation claim retry other_request lookup complete retry other_request lookup commit retry other_request
permutation claim complete rollback lookup retry

# Past its share of locks, a transaction holds claims by their rows.
permutation claim_many claim retry complete commit retry

# The rollback takes the row away, so the lock must still be there.
permutation claim savepoint complete rollback_to retry complete commit retry

permutation claim wait complete commit
permutation claim complete wait rollback
permutation claim wait_briefly(*) lookup

# A key that was finished after the snapshot is a replay, not a second claim.
permutation snapshot claim complete commit retry twin_commit

# A replay holds nothing, however long its transaction lasts.
permutation claim complete commit open_replay retry third_commit
