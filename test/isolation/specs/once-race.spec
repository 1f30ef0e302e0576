# Consumers that get the same message at the same time.

setup { CREATE TABLE accounts AS SELECT 1 AS id, 0 AS balance; }
teardown { DROP TABLE accounts; DELETE FROM idem.record WHERE scope = 'once-race'; }

session first
setup { BEGIN; }
step once { SELECT idem_once('once-race', 'm'); }
step claim { SELECT outcome FROM idem_claim('once-race', 'm'); }
step complete { SELECT idem_complete('once-race', 'm'); }
step touch { UPDATE accounts SET balance = balance + 1; }
step hold_c { SELECT idem_once('once-race', 'c'); }
step commit { COMMIT; }
step rollback { ROLLBACK; }

session second
step twin { SELECT idem_once('once-race', 'm'); }
step credit { UPDATE accounts SET balance = balance + 10 WHERE id = 1 AND idem_once('once-race', 'm') RETURNING balance; }
step forwards { SELECT count(*) FROM idem_once_each('once-race', string_to_array('abcdef', NULL)); }

session third
step backwards { SELECT count(*) FROM idem_once_each('once-race', string_to_array('fedcba', NULL)); }

permutation once twin commit
permutation once twin rollback
permutation claim twin complete commit
permutation claim twin commit

# The UPDATE tests its condition again after the wait, and must get the same answer.
permutation touch credit commit credit

# Both batches are stopped midway, where opposite orders would deadlock.
permutation hold_c forwards backwards(forwards) rollback
