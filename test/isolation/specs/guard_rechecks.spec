# An UPDATE that waits for a concurrent one tests its WHERE clause again. A barrier or a token in it
# must give the same answer, or its one use would be spent on no change.

setup {
  CREATE TABLE stock AS SELECT id, 0 AS n, 'g' || id AS gid, idem_token_issue('form') AS token
                        FROM generate_series(1, 2) id;
}
teardown { DROP TABLE stock; TRUNCATE idem.record; }

session other
setup { BEGIN; UPDATE stock SET n = 10; }
step commit { COMMIT; }

session guarded
step barrier { UPDATE stock SET n = n + 1 WHERE idem_barrier('g', 'b', 'try') = 'run' AND id = 2; }
step barriers { UPDATE stock SET n = n + 1 WHERE idem_barrier(gid, 'b', 'try') = 'run'; }
step tokens {
  UPDATE stock SET n = n + 1 WHERE idem_token_consume('form', token, or_fail => false) = 'consumed';
}
step show { SELECT id, n FROM stock ORDER BY id; }

permutation barrier commit barrier show
permutation barriers commit barriers show
permutation tokens commit tokens show
