\echo Use "CREATE EXTENSION idem" to load this file. \quit

-- No name in this script may resolve to something that another role has put in the user's schema.
SET LOCAL search_path = pg_catalog, pg_temp;

-- Public functions go in the schema that the user picks. All else goes in schema idem.
DO $$
BEGIN
  IF '@extschema@' <> 'idem' THEN
    CREATE SCHEMA idem;
  END IF;
END
$$;

CREATE FUNCTION @extschema@.idem_forever() RETURNS interval
  LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN interval '1000 years';
COMMENT ON FUNCTION @extschema@.idem_forever IS 'the ttl that never ends';

