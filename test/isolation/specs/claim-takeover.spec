# A claim whose lease has run out, its slow holder, a new caller and the purge.

setup {
  SET idem.auto_purge = off;
  CREATE TABLE effects (step text);
  SELECT FROM idem_claim('takeover', 'k', lease => '1 microsecond');
}
teardown { DROP TABLE effects; DELETE FROM idem.record WHERE scope = 'takeover'; }

session slow
setup { SET idem.auto_purge = off; }
step slow_begin { BEGIN; }
step slow_snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM effects; }
step checkpoint {
  INSERT INTO effects VALUES ('charged');
  SELECT idem_checkpoint('takeover', 'k', 'charged', attempt => 1);
}
step slow_complete { SELECT idem_complete('takeover', 'k', 'slow', attempt => 1); }
step slow_commit { COMMIT; }

session new
setup { SET idem.auto_purge = off; }
step begin { BEGIN; }
step snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM effects; }
step claim { SELECT outcome, attempt, step, response FROM idem_claim('takeover', 'k'); }
step complete { SELECT idem_complete('takeover', 'k', 'new'); }
step commit { COMMIT; }
step rollback { ROLLBACK; }

session admin
setup { SET idem.auto_purge = off; }
step renew { SELECT idem_renew('takeover', 'k', attempt => 1); }
step expire { UPDATE idem.record SET expires_at = '2000-01-01' WHERE scope = 'takeover'; }
step admin_begin { BEGIN; }
step purge { SELECT FROM idem_purge(); }
step admin_commit { COMMIT; }
step admin_rollback { ROLLBACK; }
step vacuum { VACUUM (TRUNCATE false) idem.record; }
step reuse_space { SELECT count(*) FROM idem_once_each('takeover', ARRAY(SELECT g::text FROM generate_series(1, 200) g)); }
step rows { SELECT count(*), max(response) FROM idem.record WHERE scope = 'takeover'; }

# Exactly one of the two finishes.
permutation begin claim slow_complete complete commit rows
permutation begin claim slow_complete rollback rows
permutation slow_begin slow_complete claim slow_commit claim

# A checkpoint is never shown without the rows that were committed with it.
permutation snapshot checkpoint claim rollback claim

# A renewal from another connection does not fail the holder's transaction.
permutation slow_snapshot renew slow_complete slow_commit rows

# The row that was claimed over goes, and its place is used again, before the write.
permutation begin claim expire purge vacuum reuse_space complete commit rows
permutation expire admin_begin purge begin claim complete admin_commit commit rows
permutation expire admin_begin purge begin claim complete admin_rollback commit rows

# The purge passes over a row that is being written.
permutation expire begin claim complete purge commit rows
