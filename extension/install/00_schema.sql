\echo Use "CREATE EXTENSION idem" to load this file. \quit

-- Public functions go in the schema that the user picks. All else goes in schema idem.
DO $$
BEGIN
  IF current_schema() <> 'idem' THEN
    CREATE SCHEMA idem;
  END IF;
END
$$;

CREATE FUNCTION idem_forever() RETURNS interval
  LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN interval '1000 years';
COMMENT ON FUNCTION idem_forever IS 'the ttl that never ends';

