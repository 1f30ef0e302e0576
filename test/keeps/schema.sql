-- Every kind of grant and table setting.
CREATE EXTENSION idem;
SET ROLE shop_owner;

SELECT idem_grant('shop_' || level, level) FROM unnest('{app,relay,monitor,backup,admin}'::text[]) level;
SELECT idem_grant('shop_revoked', 'admin');
SELECT idem_revoke('shop_revoked');
ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO shop_backup;

-- What a service would remember: tokens, fences, ids and receipts.
CREATE TABLE memo (name text PRIMARY KEY, value text NOT NULL);
CREATE FUNCTION recall(wanted text) RETURNS text LANGUAGE sql STABLE
  RETURN (SELECT value FROM memo WHERE name = wanted);

-- A restore gives these tables other OIDs and, as a column is dropped, other column numbers.
CREATE TABLE accounts (dropped int, id text PRIMARY KEY, amount numeric NOT NULL);
SELECT idem_version_enable('accounts', 'revision');

CREATE TABLE users (dropped int, id int PRIMARY KEY, email text NOT NULL, gone text NOT NULL DEFAULT 'N');
SELECT idem_soft_delete_enable('users', 'gone', 'N', 'Y');
SELECT idem_unique('users', '{email}', ignore_case => true);

CREATE TABLE orders (dropped int, id text PRIMARY KEY, phase text NOT NULL) PARTITION BY LIST (id);
CREATE TABLE orders_0 PARTITION OF orders FOR VALUES IN ('coincé');
CREATE TABLE orders_1 PARTITION OF orders DEFAULT;
SELECT idem_machine_define('orders', 'phase', '{"créé": ["paying"], "paying": ["paid", "créé"]}',
                           '{créé}', 'order.moved');
SELECT idem_redrive_define('orders', 'paying', '1 ms', 'order.stuck');

ALTER TABLE accounts DROP dropped;
ALTER TABLE accounts RENAME amount TO balance;
ALTER TABLE accounts RENAME revision TO version;
ALTER TABLE users DROP dropped;
ALTER TABLE users RENAME gone TO deleted;
ALTER TABLE orders DROP dropped;
ALTER TABLE orders RENAME phase TO state;
