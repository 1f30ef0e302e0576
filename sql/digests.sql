-- Digests are a stored format: these values must never change.
\pset format unaligned
CREATE FUNCTION pg_temp.digest(request jsonb) RETURNS uuid LANGUAGE plpgsql AS $$
DECLARE
  id text := gen_random_uuid();
BEGIN
  PERFORM idem_claim('digests', id, request);
  PERFORM idem_complete('digests', id);
  RETURN (SELECT r.request FROM idem.record r WHERE r.digest = pg_temp.key_digest('digests', id));
END $$;

-- the documented format of a key's digest, worked out apart from the extension
CREATE FUNCTION pg_temp.key_digest(scope text, key text) RETURNS uuid LANGUAGE sql RETURN
  encode(substr(sha256('r'::bytea || int4send(octet_length(scope)) || convert_to(scope, 'UTF8')
                       || int4send(octet_length(key)) || convert_to(key, 'UTF8')), 1, 16), 'hex')::uuid;

SELECT idem_once('vectors/é', 'order-42 €');
SELECT digest, digest = pg_temp.key_digest(scope, key) FROM idem.record WHERE scope = 'vectors/é';

SELECT request, pg_temp.digest(request)
FROM unnest(ARRAY['null', 'true', 'false', '0', '-12345.678', '1e40', '""', '"é€"', '[]', '{}',
                  '[1, [2, {"a": null}]]', '{"é": 1, "zz": 2, "b": 3}']::jsonb[]) request;

-- Property: two values have one digest exactly when = holds. Few, similar pieces make both common.
CREATE FUNCTION pg_temp.random_json(depth int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  scalars text[] := ARRAY['null', 'true', 'false', '0', '0.0', '-0', '1', '1.00', '10e-1', '-1', '10000', '1e4', '0.0001',
                          '9007199254740992', '9007199254740993', '""', '"1"', '"a"', '"\u0061"', '"ab"', '"null"', '"é"'];
  keys text[] := ARRAY['""', '"a"', '"b"', '"ab"'];
  kind float := CASE WHEN depth = 0 THEN 0 ELSE random() END;
  parts text[] := '{}';
BEGIN
  IF kind < 0.3 THEN
    RETURN scalars[1 + floor(random() * cardinality(scalars))];
  END IF;
  FOR i IN 1..floor(random() * 3) LOOP
    parts := parts || (CASE WHEN kind < 0.65 THEN '' ELSE keys[1 + floor(random() * 4)] || ':' END
                       || pg_temp.random_json(depth - 1));
  END LOOP;
  RETURN format(CASE WHEN kind < 0.65 THEN '[%s]' ELSE '{%s}' END, array_to_string(parts, ','));
END $$;
SELECT FROM setseed(0.42);
CREATE TEMP TABLE samples AS
  SELECT source, source::jsonb AS value, pg_temp.digest(source::jsonb) AS digest
  FROM (SELECT DISTINCT pg_temp.random_json(2) AS source FROM generate_series(1, 5000)) sources;
SELECT count(*) FILTER (WHERE (a.value = b.value) <> (a.digest = b.digest)) AS wrong,
       count(*) FILTER (WHERE a.value = b.value) > 100 AS many_equal, count(*) > 500000 AS many_pairs
FROM samples a JOIN samples b ON a.source COLLATE "C" < b.source;
