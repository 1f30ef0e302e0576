-- Every kind of stored thing, in every state. Names have letters that encodings write differently.
SET ROLE shop_owner;

BEGIN;
SELECT idem_claim('café', key, '{"é": 1.0, "zz": ["ü"]}')
FROM unnest('{texte,octets,nul,vide,énorme}'::text[]) key;
SELECT idem_complete('café', 'texte', E'payé\t\\N\r\n\\.\n'::text, '{"status": 201}');
SELECT idem_complete('café', 'octets', '\x00ff0a5c'::bytea);
SELECT idem_complete('café', 'nul');
SELECT idem_complete('café', 'vide', ''::text);
SELECT idem_complete('café', 'énorme', string_agg(md5(n::text) || repeat('é', 32), ''))
FROM generate_series(1, 2000) n;
COMMIT;
SELECT count(*) FROM idem_once_each('consumer', ARRAY(SELECT 'é' || n FROM generate_series(1, 500) n));

SELECT idem_claim('café', 'held', lease => '1 hour');
SELECT idem_claim('café', 'released');
SELECT idem_release('café', 'released', 1);
SELECT idem_claim('café', 'abandoned', lease => '1 ms');
SELECT idem_checkpoint('café', 'abandoned', 'débité', '{"charge": "é"}', 1);

INSERT INTO memo VALUES
  ('fresh token', idem_token_issue('café', 'zoé')),
  ('spent token', idem_token_issue('café', 'zoé', 'payé')),
  ('sibling token', idem_token_issue('café', 'zoé', 'payé'));
SELECT idem_token_consume('café', recall('spent token'), 'zoé');
INSERT INTO memo VALUES ('token key', idem_token_key('café', recall('fresh token'), 'zoé'));

SELECT idem_barrier('réservé', 'b', 'try'), idem_barrier('annulé', 'b', 'cancel');

INSERT INTO memo VALUES ('held fence', idem_lock_acquire('clé', 'zoé', '1 hour'));
SELECT idem_lock_release('freed', idem_lock_acquire('freed', 'zoé'));

SELECT idem_emit('backlog', n, 'clé') FROM generate_series(1, 3) n;
SELECT idem_emit('bytes', '\x00ff'::bytea, headers => '{"é": "à"}');
SELECT idem_emit('delayed', 1, delay => '1 hour');
SELECT idem_emit(topic, n, 'clé')
FROM unnest('{leased,lapsed,failing,dead}'::text[]) topic, generate_series(1, 2) n ORDER BY n;
INSERT INTO memo SELECT 'receipt', receipt FROM idem_outbox_fetch('{leased}', 1, '1 hour');
SELECT FROM idem_outbox_fetch('{lapsed}', 1, '1 ms');
SELECT idem_outbox_nack(receipt, 'refusé', 'rejected', '1 hour') FROM idem_outbox_fetch('{failing}', 1);
SELECT idem_outbox_nack(receipt, 'refusé', 'permanent') FROM idem_outbox_fetch('{dead}', 1);
INSERT INTO memo VALUES
  ('half message', idem_event_prepare('half', 1, 'dépôt', 'clé', check_after => '1 ms')),
  ('unmarked', idem_event_prepare('unmarked', 1, 'dépôt', check_after => '1 hour')),
  ('checkable', idem_emit('checkable', 1, checkable => true));
SELECT idem_event_mark(recall('half message')), idem_event_resolve(recall('unmarked'));

INSERT INTO accounts VALUES ('zoé', 100);
SELECT idem_adjust('accounts', '{"id": "zoé"}', 'balance', -30, 'débit');
INSERT INTO users VALUES (1, 'zoe@example.com'), (2, 'bob@example.com');
SELECT idem_delete('users', '{"id": 1}');
INSERT INTO orders VALUES ('coincé', 'créé'), ('répété', 'créé');
SELECT idem_transition('orders', '{"id": "coincé"}', 'paying');
SELECT idem_transition('orders', '{"id": "répété"}', 'paying', ref => 'réf');
SELECT idem_transition('orders', '{"id": "répété"}', 'créé');
SELECT idem_outbox_ack(array_agg(receipt)) FROM idem_outbox_fetch('{order.moved}');

-- As if this server's clock were a day ahead of the next one's.
RESET ROLE;
UPDATE idem.event SET seq = seq + 86400000000 * 1024 WHERE topic = 'backlog';
UPDATE idem.lock SET fence = fence + 86400000000 WHERE name = 'freed';
INSERT INTO memo SELECT 'freed fence', fence FROM idem.lock WHERE name = 'freed';
