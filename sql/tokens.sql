SET idem.auto_purge = off;
TRUNCATE idem.record;

CREATE FUNCTION spend(token text, subject text DEFAULT 'ann') RETURNS text LANGUAGE sql
  RETURN idem_token_consume('form', token, subject, or_fail => false);
CREATE PROCEDURE pass_time(span interval) LANGUAGE sql AS $$
  UPDATE idem.record SET expires_at = expires_at - span, updated_at = updated_at - span
$$;

-- A token is spent once, and a rollback unspends it.
SELECT idem_token_issue('form', 'ann') AS token \gset
BEGIN;
SELECT idem_token_consume('form', :'token', 'ann');
SAVEPOINT again;
SELECT spend(:'token');
ROLLBACK;
SELECT idem_token_consume('form', :'token', 'ann');
SELECT idem_token_consume('form', :'token', 'ann');
\echo :LAST_ERROR_SQLSTATE
SELECT spend(idem_token_issue('form'), NULL) AS in_one_transaction;

-- Anything but the token with its own scope and subject is unknown, and spends nothing.
SELECT idem_token_issue('form', 'ann') AS token \gset
SELECT spend(:'token', 'bob'), spend(:'token', NULL), spend(idem_token_issue('form')),
       spend(idem_token_issue('other', 'ann')), spend(idem_token_issue('forma', 'nn'));
SELECT spend(''), spend('garbage'), spend(repeat('0', 32)), spend(repeat('é', 16)),
       spend(repeat('x', 100000));
SELECT idem_token_consume('form', 'garbage');

-- Nothing in the table, nor the token's key, can be spent.
SELECT count(*) FILTER (WHERE r::text LIKE '%' || :'token' || '%') AS holding_it,
       array_agg(DISTINCT spend(key)) AS keys,
       array_agg(DISTINCT spend(replace(digest::text, '-', ''))) AS digests
FROM idem.record r;
SELECT spend(right(idem_token_key('form', :'token', 'ann'), 32)), spend(:'token');

-- Every digit of a token is random.
SELECT count(DISTINCT token) AS tokens, bool_and(token ~ '^[0-9a-f]{32}$') AS url_safe,
       count(DISTINCT (place, substr(token, place, 1))) = 32 * 16 AS all_digits_vary
FROM (SELECT idem_token_issue('many') AS token FROM generate_series(1, 1000)) issued,
     generate_series(1, 32) place;

-- Expiry. A spent token never reads as merely expired.
SELECT idem_token_issue('form', 'ann') AS unspent \gset
CALL pass_time('61 minutes');
SELECT spend(:'unspent'), spend(:'token');
SELECT idem_token_key('form', :'unspent', 'ann');
SELECT idem_purge() > 0 AS purged, spend(:'unspent'), spend(:'token');
SELECT idem_token_key('form', :'unspent', 'ann');
SELECT count(*) FROM idem.record;

-- Tokens of one intent share a use, and a key.
SELECT idem_token_issue('form', 'ann', 'cart 42') AS first,
       idem_token_issue('form', 'ann', 'cart 42') AS second,
       idem_token_issue('form', 'ann', 'cart 43') AS other_cart,
       idem_token_issue('form', 'bob', 'cart 42') AS other_user \gset
SELECT :'first' <> :'second' AS differ, spend(:'second'), spend(:'first'), spend(:'other_cart'),
       spend(:'other_user', 'bob');
SELECT idem_token_key('form', :'first', 'ann') AS first, idem_token_key('form', :'second', 'ann') AS second
UNION ALL
SELECT idem_token_key('form', :'other_cart', 'ann'), idem_token_key('form', :'other_user', 'bob');

-- A spent intent is remembered for 7 days, however often it is issued or tried again.
CALL pass_time('167 hours');
SELECT idem_purge() > 0 AS purged, spend(idem_token_issue('form', 'ann', 'cart 42'));
CALL pass_time('1 hour');
SELECT spend(idem_token_issue('form', 'ann', 'cart 42'));

-- A token that outlasts that memory is still spent.
SELECT idem_token_issue('form', 'ann', 'coupon', '30 days') AS lasting,
       idem_token_issue('form', 'ann', 'gift', idem_forever()) AS endless \gset
SELECT spend(:'lasting'), spend(:'endless');
CALL pass_time('8 days');
SELECT idem_purge() > 0 AS purged, spend(:'lasting'), spend(:'endless');

-- The key spends nothing, and lets a repeat get the first response.
SELECT idem_token_issue('form', 'ann') AS token \gset
BEGIN READ ONLY;
SELECT idem_token_key('form', :'token', 'ann') AS key \gset
SELECT spend(:'token');
ROLLBACK;
BEGIN;
SELECT outcome, spend(:'token') FROM idem_claim('ann/orders', :'key');
SELECT idem_complete('ann/orders', :'key', 'order 1');
COMMIT;
SELECT outcome, response FROM idem_claim('ann/orders', idem_token_key('form', :'token', 'ann'));

-- Bad arguments.
SELECT idem_token_issue('form', intent => 'cart 42');
SELECT idem_token_issue('form', '');
SELECT idem_token_issue(NULL);
SELECT idem_token_issue('form', ttl => '-1 s');
SELECT idem_token_consume('form', NULL);

CREATE ROLE regress_token_stranger;
SET ROLE regress_token_stranger;
\set VERBOSITY sqlstate
SELECT idem_token_issue('form');
SELECT idem_token_consume('form', :'token', 'ann');
SELECT idem_token_key('form', :'token', 'ann');
RESET ROLE;

DROP ROLE regress_token_stranger;
DROP ROUTINE spend, pass_time;
TRUNCATE idem.record;
