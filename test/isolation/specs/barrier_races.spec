# Every race between two ops of one branch: the second waits, then answers as if it came later.

teardown { TRUNCATE idem.record; }

session a
step a_begin { BEGIN; }
step a_try { SELECT idem_barrier('g', 'b', 'try'); }
step a_confirm { SELECT idem_barrier('g', 'b', 'confirm'); }
step a_cancel { SELECT idem_barrier('g', 'b', 'cancel'); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT true AS begun; }
step b_try { SELECT idem_barrier('g', 'b', 'try'); }
step b_confirm { SELECT idem_barrier('g', 'b', 'confirm'); }
step b_cancel { SELECT idem_barrier('g', 'b', 'cancel'); }
step b_rollback { ROLLBACK; }

# On a new branch.
permutation a_begin a_try b_try a_commit
permutation a_begin a_try b_try a_rollback
permutation a_begin a_try b_confirm a_commit
permutation a_begin a_try b_confirm a_rollback
permutation a_begin a_try b_cancel a_commit
permutation a_begin a_try b_cancel a_rollback
permutation a_begin a_cancel b_try a_commit
permutation a_begin a_cancel b_try a_rollback
permutation a_begin a_cancel b_confirm a_commit
permutation a_begin a_cancel b_confirm a_rollback
permutation a_begin a_cancel b_cancel a_commit
permutation a_begin a_cancel b_cancel a_rollback

# After the try.
permutation a_try a_begin a_confirm b_try b_confirm a_commit
permutation a_try a_begin a_confirm b_try b_confirm a_rollback
permutation a_try a_begin a_confirm b_try b_cancel a_commit
permutation a_try a_begin a_confirm b_try b_cancel a_rollback
permutation a_try a_begin a_cancel b_try b_confirm a_commit
permutation a_try a_begin a_cancel b_try b_confirm a_rollback
permutation a_try a_begin a_cancel b_try b_cancel a_commit
permutation a_try a_begin a_cancel b_try b_cancel a_rollback

# A transaction may repeat its op while another waits for it.
permutation a_try a_begin a_cancel b_confirm a_cancel a_commit

# An old snapshot cannot undo a try that it does not see, but does know a duplicate.
permutation b_snapshot a_try b_try b_cancel b_rollback b_cancel
