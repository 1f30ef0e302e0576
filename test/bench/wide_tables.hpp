// What the rows that time every function work on, and their rivals in plain SQL.
#pragma once

namespace idem::bench {

inline constexpr const char *wide_tables = R"(
  CREATE TABLE keys (key text PRIMARY KEY, digest uuid, response text, step text,
                     expires_at timestamptz NOT NULL DEFAULT now() + '7 days');
  CREATE INDEX ON keys (expires_at);
  CREATE TABLE queue (seq bigserial PRIMARY KEY, id uuid DEFAULT gen_random_uuid(), topic text, key text,
                      payload text, due_at timestamptz DEFAULT now());
  GRANT USAGE ON queue_seq_seq TO PUBLIC;
  CREATE TABLE items (id text PRIMARY KEY, n bigint NOT NULL DEFAULT 0, state int NOT NULL DEFAULT 0,
                      deleted_at timestamptz);
  CREATE TABLE plain_items (LIKE items INCLUDING ALL);
  INSERT INTO items VALUES ('hot'); INSERT INTO plain_items VALUES ('hot');
  CREATE TABLE versions (id text PRIMARY KEY, n bigint NOT NULL DEFAULT 0, version bigint NOT NULL DEFAULT 1);
  CREATE TABLE plain_versions (LIKE versions INCLUDING ALL);
  SELECT idem_version_enable('versions');
  CREATE TABLE leased (id bigserial PRIMARY KEY, until timestamptz NOT NULL DEFAULT '-infinity', payload text);
  CREATE TABLE bodies AS SELECT size, (SELECT left(string_agg(md5(g::text), ''), size)
                                       FROM generate_series(0, size / 32) g) AS body
                         FROM unnest('{1000, 1000000}'::int[]) size;
  SELECT idem_soft_delete_enable('items');
  SELECT idem_machine_define('items', 'state', jsonb_object_agg(g, ARRAY[(g + 1) % 200, (g + 7) % 200]))
  FROM generate_series(0, 199) g;
  SELECT idem_once('s', 'hot'); INSERT INTO keys VALUES ('hot'))";

}  // namespace idem::bench
