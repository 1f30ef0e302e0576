\set VERBOSITY terse
CREATE TEMP TABLE fetched (LIKE idem.fetched_event);
CREATE FUNCTION pg_temp.take(max_events int = 100, lease interval = '1 hour', topics text[] = NULL)
RETURNS text LANGUAGE sql AS $$
  WITH f AS (INSERT INTO fetched SELECT * FROM idem_outbox_fetch(topics, max_events, lease) RETURNING *)
  SELECT string_agg(payload || '#' || attempt, ' ') FROM f
$$;
CREATE FUNCTION pg_temp.receipt(name text, try int = 1) RETURNS bigint LANGUAGE sql AS $$
  SELECT receipt FROM fetched WHERE payload = name AND attempt = try ORDER BY ctid DESC LIMIT 1
$$;
CREATE FUNCTION pg_temp.ack_all() RETURNS int LANGUAGE sql AS $$
  SELECT idem_outbox_ack(ARRAY(SELECT receipt FROM fetched))
$$;
-- The first letter of each name is its key, and "u" is no key.
CREATE PROCEDURE pg_temp.emit(names text, topic text = 't') LANGUAGE sql AS $$
  SELECT count(idem_emit(topic, name, nullif(left(name, 1), 'u'))) FROM string_to_table(names, ' ') name
$$;
CREATE TEMP VIEW states AS
  SELECT key, status, attempts, last_error, held_back FROM idem.events ORDER BY created_at, status;

-- What goes in comes out, under the id that idem_emit returned.
SELECT idem_emit('t', '{"a":  1}', 'k', '{"h": "v"}') AS id \gset
SELECT count(*) FROM (VALUES (idem_emit('t', '\x00ff'::bytea)), (idem_emit('t', '{"b":2}'::jsonb)),
                             (idem_emit('t', 42)), (idem_emit('t', ''))) AS ids;
INSERT INTO fetched SELECT * FROM idem_outbox_fetch();
SELECT id = :'id' AS same_id, id::uuid::text = id AS is_uuid, topic, key, payload, payload_bytes,
       headers, attempt FROM fetched;
SELECT pg_temp.take() AS while_leased, pg_temp.ack_all() AS acked, pg_temp.ack_all() AS again;

-- An event exists exactly when its transaction and savepoint commit, and so does a fetch or an ack.
BEGIN; CALL pg_temp.emit('u1'); ROLLBACK;
BEGIN; CALL pg_temp.emit('u2'); SAVEPOINT s; CALL pg_temp.emit('u3'); ROLLBACK TO s; COMMIT;
BEGIN; SELECT pg_temp.take(), pg_temp.ack_all(), pg_temp.take(); ROLLBACK;
BEGIN; SAVEPOINT s; SELECT pg_temp.take(), pg_temp.ack_all(), pg_temp.take(); ROLLBACK TO s;
SELECT pg_temp.take(), pg_temp.ack_all(); COMMIT;

-- Nobody else gets a key while any of its events is out.
CALL pg_temp.emit('a1 b1 a2 u1 a3 b2 u2');
SELECT pg_temp.take(3), pg_temp.take();
SELECT idem_outbox_ack(ARRAY[pg_temp.receipt('a1'), pg_temp.receipt('b1')]), pg_temp.take();
SELECT pg_temp.ack_all(), pg_temp.take(), pg_temp.ack_all();

-- One 429 for a key's first event: nothing of that key overtakes it, and other keys flow.
TRUNCATE fetched;
CALL pg_temp.emit('a1 a2 b1');
SELECT pg_temp.take(), idem_outbox_nack(pg_temp.receipt('a1'), '429', retry_after => '1 hour');
SELECT idem_outbox_ack(ARRAY[pg_temp.receipt('a2')]) AS given_back,
       idem_outbox_nack(pg_temp.receipt('a1'), 'twice') AS twice, pg_temp.ack_all();
CALL pg_temp.emit('a3 b2');
CALL pg_temp.emit('a9', 'other');
SELECT pg_temp.take(), pg_temp.ack_all();
TABLE states;
SELECT * FROM idem_outbox_topics();
UPDATE idem.parked_event SET due_at = clock_timestamp();
SELECT pg_temp.take(), pg_temp.take() AS meanwhile, pg_temp.ack_all(), pg_temp.take(), pg_temp.ack_all();

-- A later event may be reported first; the earlier receipts stay good, and the order holds.
TRUNCATE fetched;
CALL pg_temp.emit('a1 a2 a3 a4');
SELECT pg_temp.take(), idem_outbox_nack(pg_temp.receipt('a3'), 'no', retry_after => '0'), pg_temp.take();
SELECT idem_outbox_nack(pg_temp.receipt('a1'), 'no', retry_after => '0'), pg_temp.ack_all();
SELECT pg_temp.take(), pg_temp.ack_all() FROM generate_series(1, 4);

-- A lease that ran out can still be acknowledged, until another fetch has the event or its key.
TRUNCATE fetched;
CALL pg_temp.emit('a1 a2 b1 u1');
SELECT pg_temp.take(lease => '1 us'), pg_temp.take(1);
SELECT idem_outbox_nack(pg_temp.receipt('a1'), 'late', 'permanent') AS late_nack,
       idem_outbox_renew(ARRAY[pg_temp.receipt('a2')], '1 hour') AS late_renewal,
       idem_outbox_ack(ARRAY[pg_temp.receipt('a1'), pg_temp.receipt('a2')]) AS late_ack,
       idem_outbox_ack(ARRAY[pg_temp.receipt('b1')]) AS not_superseded;
TABLE states;
SELECT idem_outbox_renew(ARRAY[pg_temp.receipt('u1')], '1 hour'), pg_temp.take();
SELECT pg_temp.ack_all(), pg_temp.take();
-- A release counts no attempt.
SELECT idem_outbox_release(ARRAY[pg_temp.receipt('a2', 2)]), pg_temp.take(), pg_temp.ack_all();
CALL pg_temp.emit('c1 c2');
SELECT pg_temp.take(), idem_outbox_release(ARRAY[pg_temp.receipt('c1')]), pg_temp.ack_all(),
       pg_temp.take(), pg_temp.ack_all();

-- Backoff grows, with jitter, and stays short while the sink is unreachable.
TRUNCATE fetched;
CALL pg_temp.emit('u1 u2 u3 u4');
SELECT count(idem_outbox_nack(receipt, 'no')) FROM idem_outbox_fetch();
SELECT max(next_attempt_at) <= clock_timestamp() + '1 s' AS soon FROM idem.events;
UPDATE idem.parked_event SET due_at = clock_timestamp(), attempts = 50;
SELECT count(idem_outbox_nack(receipt, 'no', CASE payload WHEN 'u1' THEN 'unreachable' ELSE 'rejected' END))
FROM idem_outbox_fetch();
SELECT count(*) FILTER (WHERE next_attempt_at <= clock_timestamp() + '30 s') AS short,
       count(DISTINCT date_trunc('second', next_attempt_at))
         FILTER (WHERE next_attempt_at - now() BETWEEN '25 min' AND '61 min') > 1 AS long_and_apart
FROM idem.events;
-- Three days of rejection kill an event. Being unreachable never does.
UPDATE idem.parked_event SET due_at = clock_timestamp(), rejected_since = now() - interval '72 hours';
SELECT count(idem_outbox_nack(receipt, payload, CASE payload WHEN 'u1' THEN 'unreachable' ELSE 'rejected' END, '0'))
FROM idem_outbox_fetch();
SELECT count(idem_outbox_nack(receipt, payload, 'rejected', '0')) FROM idem_outbox_fetch();
SELECT last_error, status FROM idem.events ORDER BY 1;
SELECT idem_outbox_retry(topic => 'x*'), idem_outbox_retry(topic => 't'),
       pg_temp.take() IS NOT NULL AS fetched, pg_temp.ack_all();

-- A dead event holds back its own key until a person acts.
TRUNCATE fetched;
CALL pg_temp.emit('a1 a2 a3 b1');
SELECT pg_temp.take(1), idem_outbox_nack(pg_temp.receipt('a1'), 'too large', 'permanent'),
       pg_temp.take(), pg_temp.ack_all();
SELECT key, status, attempts, next_attempt_at, last_error, held_back FROM idem.dead_events;
SELECT figure, CASE WHEN unit = 'seconds' THEN sign(value) ELSE value END AS value FROM idem.health
WHERE figure IN ('backlog', 'oldest_event_age', 'dead_events') ORDER BY 1;
SELECT id FROM idem.dead_events \gset
UPDATE idem.parked_event SET created_at = now() - interval '8 days', ready_at = now() - interval '8 days';
\set VERBOSITY sqlstate
SELECT idem_outbox_retry(:'id');
SELECT idem_outbox_retry();
\set VERBOSITY terse
SELECT idem_outbox_retry(:'id', 'other', true) AS other_topic, idem_outbox_retry(:'id', force => true),
       idem_outbox_discard(:'id') AS not_dead, pg_temp.take();
SELECT idem_outbox_nack(pg_temp.receipt('a1', 2), 'too large', 'permanent'), pg_temp.take();
SELECT idem_outbox_discard(:'id'), idem_outbox_discard(:'id') AS again, pg_temp.take(), pg_temp.ack_all();

-- A delayed event is no backlog until it is due. A waiting fetch finds it then.
SELECT count(idem_emit('t', 'u1', delay => '1 hour'));
SELECT pg_temp.take(), (SELECT status FROM idem.events), (SELECT value FROM idem.health WHERE figure = 'backlog');
DELETE FROM idem.parked_event;
SELECT count(idem_emit('t', 'u2', delay => '20 ms'));
SELECT payload, idem_outbox_ack(ARRAY[receipt]) FROM idem_outbox_fetch(wait => '1 min');

-- Topics are globs, and the one that has waited longest goes first.
CALL pg_temp.emit('u1', 'pay.made');
CALL pg_temp.emit('u2', 'pay_made');
CALL pg_temp.emit('u3', 'order.made');
CALL pg_temp.emit('u4', 'pay.made');
SELECT topics, (SELECT string_agg(payload, ' ') FROM idem_outbox_fetch(topics, lease => '1 us'))
FROM (VALUES ('{pay.*}'::text[]), ('{pay?made}'), ('{*.m*e,!pay*}'), ('{!order.*}'), ('{pay}'), ('{}'),
             ('{pay_made,pay_made}'), (NULL)) AS filters (topics);
SELECT payload FROM idem_outbox_fetch(max_events => 1, lease => '1 us');
SELECT pg_temp.take() IS NOT NULL AS fetched, pg_temp.ack_all();

-- A large fetch takes several leases, and a nack still finds the rest of its key.
TRUNCATE fetched;
SELECT count(idem_emit('t', n, (n % 200)::text)) FROM generate_series(1, 600) n;
SELECT pg_temp.take(1000) IS NOT NULL AS fetched, idem_outbox_nack(pg_temp.receipt('150'), 'no', retry_after => '0'),
       pg_temp.ack_all();
SELECT pg_temp.take(), pg_temp.ack_all() FROM generate_series(1, 2);

-- A fetch stops at its byte budget, but always returns one event.
SELECT count(idem_emit('t', repeat(md5(i::text), 1000 * i), 'k')) FROM generate_series(1, 3) i;
SELECT length(payload), idem_outbox_ack(ARRAY[receipt]) FROM idem_outbox_fetch(max_bytes => 100000);
SELECT length(payload), idem_outbox_nack(receipt, 'no', retry_after => '0') FROM idem_outbox_fetch(max_bytes => 1);
SELECT payload = repeat(md5('3'), 3000) AS intact, idem_outbox_ack(ARRAY[receipt]) FROM idem_outbox_fetch();

-- After a restore or a cut-over from a server whose clock was ahead, new events still come last.
CALL pg_temp.emit('a1', 'moved');
UPDATE idem.event SET seq = seq + 1024 * 3600e6;
CALL pg_temp.emit('a2', 'moved');
SELECT pg_temp.take(), pg_temp.ack_all();

-- Emitting leaves lastval() alone.
CREATE TEMP SEQUENCE numbers START 7;
SELECT nextval('numbers'), idem_emit('t', 'u1') IS NOT NULL AS emitted, lastval();
SELECT pg_temp.take(), pg_temp.ack_all();

-- A trigger of the DBA's may catch an error in the middle of a fetch.
CREATE FUNCTION pg_temp.audit() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN RAISE division_by_zero; EXCEPTION WHEN division_by_zero THEN RETURN NULL; END $$;
CREATE TRIGGER audit AFTER UPDATE ON idem.parked_event FOR EACH ROW EXECUTE FUNCTION pg_temp.audit();
SELECT count(idem_emit('t', 'u1', delay => '1 microsecond'));
BEGIN;
SELECT idem_outbox_release(ARRAY(SELECT receipt FROM idem_outbox_fetch(wait => '1 min')));
SELECT pg_temp.take(), pg_temp.ack_all();
COMMIT;
DROP TRIGGER audit ON idem.parked_event;

-- Bad input.
SELECT idem_emit('a b', 'x');
SELECT idem_emit('t', NULL);
SELECT idem_emit('t', 'x', '');
SELECT idem_emit('t', 'x', headers => '[1]');
SELECT idem_emit('t', 'x', headers => jsonb_build_object('n', array_fill(1e100000, '{200}')));
SELECT idem_emit('t', 'x', 'k', delay => '1 s');
SELECT idem_emit('t', 'x', delay => '-1 s');
SELECT idem_outbox_fetch('{pay.%}');
SELECT idem_outbox_fetch('{NULL}');
SELECT idem_outbox_fetch(max_events => 0);
SELECT idem_outbox_fetch(lease => '0');
SELECT idem_outbox_ack('{1,NULL}');
SELECT idem_outbox_nack(1, 'no', 'fatal');
SELECT idem_outbox_discard('17');
SELECT idem_outbox_ack('{}'), idem_outbox_ack('{0,-1,9223372036854775807}'), idem_outbox_nack(1, 'no');
BEGIN READ ONLY; SELECT idem_emit('t', 'x'); ROLLBACK;
BEGIN READ ONLY; SELECT idem_outbox_fetch(); ROLLBACK;

-- One fetch takes at most 1,000 events of a key.
SELECT count(idem_emit('t', n, 'hot')) FROM generate_series(1, 1001) n;
SELECT idem_outbox_ack(array_agg(receipt)), max(payload::int) FROM idem_outbox_fetch(NULL, 2000);
SELECT idem_outbox_ack(array_agg(receipt)), max(payload::int) FROM idem_outbox_fetch(NULL, 2000);

-- Each level can do its own part and no other.
CREATE ROLE regress_event_app;
CREATE ROLE regress_event_relay;
SELECT idem_grant('regress_event_app'), idem_grant('regress_event_relay', 'relay');
SET ROLE regress_event_app;
SELECT count(idem_emit('t', 'u1'));
SELECT idem_outbox_fetch();
SELECT idem_outbox_ack('{}');
SELECT count(*) FROM idem.events;
SET ROLE regress_event_relay;
SELECT idem_emit('t', 'u2');
SELECT idem_outbox_retry(topic => '*');
SELECT payload, idem_outbox_ack(ARRAY[receipt]) FROM idem_outbox_fetch();
RESET ROLE;
SELECT idem_revoke('regress_event_app'), idem_revoke('regress_event_relay');
DROP ROLE regress_event_app, regress_event_relay;

-- Nothing is left behind.
SELECT (SELECT count(*) FROM idem.event) AS queued, (SELECT count(*) FROM idem.parked_event) AS parked,
       (SELECT count(*) FROM idem.event_lease) AS leases;
