# A token, or an intent, has one winner at a time, and is good again if the winner rolls back.

setup {
  CREATE TABLE tokens AS
    SELECT name, idem_token_issue('form', 'ann', intent) AS token
    FROM (VALUES ('plain', NULL), ('first', 'cart'), ('second', 'cart')) v (name, intent);
  CREATE FUNCTION spend(wanted text) RETURNS text LANGUAGE sql AS $$
    SELECT idem_token_consume('form', token, 'ann', or_fail => false) FROM tokens WHERE name = wanted
  $$;
}
teardown { DROP FUNCTION spend; DROP TABLE tokens; TRUNCATE idem.record; }

session a
setup { BEGIN; }
step a_plain { SELECT spend('plain'); }
step a_first { SELECT spend('first'); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
setup { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step b_plain { SELECT spend('plain'); }
step b_second { SELECT spend('second'); }
step b_commit { COMMIT; }

permutation a_plain b_plain a_commit b_commit
permutation a_plain b_plain a_rollback b_commit
permutation a_first b_second a_commit b_commit
permutation a_first b_second a_rollback b_commit
permutation b_second a_plain a_commit b_plain b_commit
