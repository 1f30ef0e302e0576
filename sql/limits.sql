\pset null NULL
\pset format unaligned
SELECT idem_claim('limits', NULL);
SELECT idem_claim('limits', '');
SELECT idem_claim('limits', repeat('é', 1500));
SELECT idem_claim('limits', 'a', lease => '0');
SELECT idem_claim('limits', 'a', wait => '-1 s');
SELECT idem_complete('limits', 'a', repeat('x', 16 * 1024 * 1024 + 1));

\set VERBOSITY sqlstate
SELECT idem_claim(NULL, 'a');
SELECT idem_claim('', 'a');
SELECT idem_claim(repeat('x', 1025), 'a');
SELECT idem_claim('limits', 'a', lease => NULL);
SELECT idem_claim('limits', 'a', ttl => NULL);
SELECT idem_claim('limits', 'a', ttl => '-1 day');
SELECT idem_claim('limits', 'a', ttl => '1 month -30 days');
SELECT idem_claim('limits', 'a', wait => NULL);
SELECT idem_claim('limits', 'a', to_jsonb(repeat('x', 16 * 1024 * 1024)));
SELECT idem_checkpoint('limits', 'a', NULL);
SELECT idem_renew('limits', 'a', '0');
SELECT idem_lookup('limits', NULL);
SELECT idem_once('limits', '');
SELECT idem_once('limits', 'a', '0');
SELECT idem_forget(NULL, 'a');
SELECT count(*) FROM idem.requests WHERE scope = 'limits';

-- at the limits
SELECT string_agg(md5(g::text), '') AS longest FROM generate_series(1, 32) g \gset
BEGIN;
SELECT outcome FROM idem_claim(:'longest', :'longest', to_jsonb(repeat('x', 16 * 1024 * 1024 - 2)));
SELECT idem_complete(:'longest', :'longest', repeat('x', 16 * 1024 * 1024));
COMMIT;
SELECT outcome, length(response) FROM idem_lookup(:'longest', :'longest');

-- a request is measured as text, which for numbers is far shorter than its jsonb
BEGIN;
SELECT outcome FROM idem_claim('limits', 'numbers', ('[' || repeat('1,', 1500000) || '1]')::jsonb);
ROLLBACK;
