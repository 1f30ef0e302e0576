\set VERBOSITY sqlstate
CREATE TEMP VIEW delivered AS
  SELECT string_agg(payload, ' ') AS payloads, idem_outbox_ack(coalesce(array_agg(receipt), '{}')) AS acked
  FROM idem_outbox_fetch('{checked}');

-- A checkable event resolves as its transaction ended, also once it has been delivered.
SELECT idem_emit('checked', 'kept', checkable => true) AS kept \gset
BEGIN;
SELECT idem_emit('checked', 'lost', checkable => true) AS lost \gset
ROLLBACK;
TABLE delivered;
SELECT idem_event_resolve(:'kept') AS kept, idem_event_resolve(upper(:'kept')) AS upper_case,
       idem_event_resolve(:'lost') AS lost, idem_event_resolve(:'lost') AS again;

-- Never a guess: not for a plain event, a stranger's UUID, garbage, or an id past the marks' life.
SELECT idem_emit('checked', 'plain') AS plain \gset
SELECT idem_event_resolve(:'plain');
SELECT idem_event_mark(:'plain');
SELECT idem_event_resolve('a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11');
SELECT idem_event_resolve('x');
SELECT idem_event_resolve(NULL);
CREATE FUNCTION pg_temp.aged(id text, age interval) RETURNS text RETURN
  (lpad(to_hex((extract(epoch FROM now() - age) * 1000)::bigint), 12, '0') || substr(id, 14))::uuid;
SELECT idem_event_resolve(pg_temp.aged(:'kept', '91 days'));
SELECT idem_event_mark(pg_temp.aged(:'kept', '91 days'));
SELECT idem_event_resolve(pg_temp.aged(:'kept', '89 days'));
TABLE delivered;

-- A half message is held, without holding back its key, and takes its place when it is confirmed.
SELECT idem_event_prepare('checked', 'half', 'shop', 'k', check_after => '0') AS half \gset
SELECT idem_event_prepare('checked', 'young', 'shop', check_after => '1 hour') AS young \gset
SELECT count(idem_emit('checked', 'first', 'k'));
TABLE delivered;
SELECT id = :'half' AS is_half, origin FROM idem_event_unsettled();
SELECT status, count(*) FROM idem.events WHERE topic = 'checked' GROUP BY 1;
SELECT value FROM idem.health WHERE figure = 'unsettled_events';
SELECT idem_outbox_retry(:'half'), idem_outbox_discard(:'half');
SELECT idem_event_mark(:'half'), idem_event_mark(:'half'), idem_event_resolve(:'half');
SELECT count(idem_emit('checked', 'second', 'k'));
SELECT idem_event_confirm(:'half'), idem_event_confirm(:'half');
TABLE delivered;
SELECT idem_event_confirm(:'half');
SELECT idem_event_cancel(:'half');

-- Once it has resolved as rolled back, the business transaction cannot mark it.
SELECT idem_event_resolve(:'young');
SELECT idem_event_mark(:'young');
SELECT idem_event_cancel(:'young'), idem_event_cancel(:'young');
SELECT idem_event_confirm(:'young');
TABLE delivered;

-- Only a half message can be settled.
SELECT idem_event_confirm(:'kept');
SELECT idem_event_cancel(:'lost');
SELECT idem_event_prepare('checked', 'x', NULL);
SELECT count(*) FROM idem.events WHERE topic = 'checked';

DELETE FROM idem.record WHERE space = 'e';
