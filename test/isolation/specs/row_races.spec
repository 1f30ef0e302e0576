# Two callers race for one row. The second waits for the first, and is told what it left.
setup {
  SET idem.auto_purge = off;
  -- A spec cannot hold a closing brace.
  CREATE FUNCTION obj(text) RETURNS jsonb LANGUAGE sql RETURN (chr(123) || $1 || chr(125))::jsonb;
  CREATE TABLE t (id int PRIMARY KEY, email text, n int DEFAULT 5, state text DEFAULT 'pending');
  INSERT INTO t (id, email) VALUES (1, 'a'), (2, 'b');
  DO $$ BEGIN
    PERFORM idem_version_enable('t'), idem_soft_delete_enable('t'), idem_unique('t', ARRAY['email']),
      idem_machine_define('t', 'state', obj('"pending": ["locked", "paid", "cancelled"]')),
      idem_delete('t', obj('"id": 2'));
  END $$;
}
teardown {
  DROP TABLE t;
  DROP FUNCTION obj;
  TRUNCATE idem.record, idem.column_id;
}

session a
setup { BEGIN; }
step a_update { SELECT outcome FROM idem_update('t', obj('"id": 1'), 1, obj('"n": 0')); }
step a_delete { SELECT outcome FROM idem_delete('t', obj('"id": 1')); }
step a_replace { DELETE FROM t WHERE id = 1; INSERT INTO t (id, n) VALUES (1, 9); }
step a_insert { SELECT outcome FROM idem_insert('t', obj('"id": 3, "email": "c"'), ARRAY['email']); }
step a_twin { INSERT INTO t (id, email) VALUES (4, 'b'); }
step a_take { SELECT outcome FROM idem_adjust('t', obj('"email": "a"'), 'n', -2, 'r'); }
step a_take_more { SELECT outcome FROM idem_adjust('t', obj('"id": 1'), 'n', -4, 'other'); }
step a_lock { SELECT outcome FROM idem_transition('t', obj('"id": 1'), 'locked', 'pending'); }
step a_pay { SELECT outcome FROM idem_transition('t', obj('"id": 1'), 'paid', ref => 'r'); }
step a_hold { SELECT outcome FROM idem_lock_row('t', obj('"id": 1')); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM t WHERE false; }
step b_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT FROM t WHERE false; }
step b_update { SELECT outcome, version FROM idem_update('t', obj('"id": 1'), 1, obj(''), false); }
step b_insert { SELECT outcome FROM idem_insert('t', obj('"id": 3, "email": "c"'), ARRAY['email']); }
step b_restore { SELECT outcome FROM idem_restore('t', obj('"id": 2'), false); }
step b_take { SELECT outcome, data -> 'n' n FROM idem_adjust('t', obj('"id": 1'), 'n', -2, 'r', or_fail => false); }
step b_lock { SELECT outcome, data -> 'state' s FROM idem_transition('t', obj('"id": 1'), 'locked', 'pending', or_fail => false); }
step b_cancel { SELECT outcome, data -> 'state' s FROM idem_transition('t', obj('"id": 1'), 'cancelled', or_fail => false); }
step b_pay { SELECT outcome FROM idem_transition('t', obj('"id": 1'), 'paid', ref => 'r'); }
step b_check { SELECT outcome FROM idem_lock_row('t', obj('"id": 1'), obj('"n": 5'), '5 min', false); }
step b_no_wait { SELECT outcome FROM idem_lock_row('t', obj('"id": 1'), NULL, '0', false); }
step b_short_wait { SELECT outcome FROM idem_lock_row('t', obj('"id": 1'), NULL, '10 ms', false); }
step b_end { ROLLBACK; }

permutation a_update b_update a_commit
permutation a_update b_update a_rollback
permutation a_delete b_update a_commit
permutation a_replace b_take a_commit
permutation a_insert b_insert a_commit
permutation a_insert b_insert a_rollback
permutation a_twin b_restore a_commit
permutation a_take b_take a_commit
permutation a_take b_take a_rollback
permutation a_take_more b_take a_commit
# The waiter holds nothing that the row's holder needs.
permutation a_hold b_take a_take a_commit
permutation a_lock b_lock a_commit
permutation a_pay b_cancel a_commit
permutation a_pay b_pay a_commit
permutation a_update b_check a_commit
permutation a_hold b_no_wait b_check a_commit
permutation a_hold b_short_wait(*) b_no_wait a_commit

# An old snapshot gets 40001, never an answer about a row that has moved on.
permutation b_snapshot a_take a_commit b_take b_end
permutation b_snapshot a_insert a_commit b_insert b_end
permutation b_snapshot a_update a_commit b_check b_end
permutation b_serializable a_pay a_commit b_cancel b_end
