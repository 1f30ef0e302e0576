-- Sets the privileges of everything above, whatever ALTER DEFAULT PRIVILEGES says: anyone may reach
-- the functions and views, which test the caller's level themselves, and nobody the tables.
GRANT USAGE ON SCHEMA idem TO PUBLIC;

DO $$
DECLARE
  object record;
  grantee oid;
  stored regclass;
BEGIN
  FOR object IN
    SELECT 'FUNCTION ' || oid::regprocedure::text AS name, proacl AS acl, proowner AS owner,
           CASE WHEN proname !~ '^(level_|grant_level$|revoke_levels$)' THEN 'EXECUTE' END AS public
    FROM pg_proc WHERE oid IN (SELECT idem.members('pg_proc'))
    UNION ALL
    SELECT oid::regclass::text, relacl, relowner, CASE WHEN relkind = 'v' THEN 'SELECT' END
    FROM pg_class WHERE oid IN (SELECT idem.members('pg_class')) AND relkind IN ('r', 'S', 'v')
  LOOP
    EXECUTE format('REVOKE ALL ON %s FROM PUBLIC', object.name);
    FOR grantee IN SELECT DISTINCT a.grantee FROM aclexplode(object.acl) a
                   WHERE a.grantee NOT IN (0::oid, object.owner) LOOP
      EXECUTE format('REVOKE ALL ON %s FROM %s', object.name, grantee::regrole);
    END LOOP;
    IF object.public IS NOT NULL THEN
      EXECUTE format('GRANT %s ON %s TO PUBLIC', object.public, object.name);
    END IF;
  END LOOP;

  FOR stored IN SELECT idem.stored_relations() LOOP
    PERFORM pg_extension_config_dump(stored, '');
  END LOOP;

  -- Several times faster than the default on large bodies, where the server is built with it.
  IF (SELECT 'lz4' = ANY (enumvals) FROM pg_settings WHERE name = 'default_toast_compression') THEN
    FOR object IN
      SELECT attrelid::regclass AS tbl, attname FROM pg_attribute
      WHERE attrelid IN (SELECT idem.stored_relations()::oid) AND attnum > 0 AND attstorage = 'x'
    LOOP
      EXECUTE format('ALTER TABLE %s ALTER %I SET COMPRESSION lz4', object.tbl, object.attname);
    END LOOP;
  END IF;

  PERFORM idem.grant_level('pg_database_owner', 'admin');
END
$$;
