-- A role has a level when it may execute the level's marker. Update scripts must never touch a
-- marker: pg_dump would take the grants on it for the extension's own, and leave them out.
DO $$
DECLARE
  level text;
BEGIN
  FOREACH level IN ARRAY ARRAY['app', 'relay', 'monitor', 'backup', 'admin'] LOOP
    EXECUTE pg_catalog.format('CREATE FUNCTION idem.level_%s() RETURNS boolean LANGUAGE sql RETURN true', level);
    EXECUTE pg_catalog.format('COMMENT ON FUNCTION idem.level_%s IS %L', level,
                              pg_catalog.format('marker: whoever may execute it has level %s', level));
  END LOOP;
END
$$;

CREATE FUNCTION idem.require_level(level text) RETURNS boolean
  LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'idem_require_level';
COMMENT ON FUNCTION idem.require_level IS 'internal: true, or an error unless the caller has the level';

CREATE FUNCTION idem.grant_level(role name, level text) RETURNS void
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  stored regclass;
BEGIN
  EXECUTE format('GRANT EXECUTE ON FUNCTION idem.%I TO %I', 'level_' || level, role);
  -- pg_dump reads the tables themselves.
  IF level IN ('backup', 'admin') THEN
    FOR stored IN SELECT idem.stored_relations() LOOP
      EXECUTE format('GRANT SELECT ON %s TO %I', stored, role);
    END LOOP;
  END IF;
END
$$;
COMMENT ON FUNCTION idem.grant_level IS 'internal: the grants behind idem_grant';

CREATE FUNCTION idem.revoke_levels(role name) RETURNS void
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  stored regclass;
BEGIN
  EXECUTE format('REVOKE ALL ON FUNCTION idem.level_app, idem.level_relay, idem.level_monitor, '
                 'idem.level_backup, idem.level_admin FROM %I', role);
  FOR stored IN SELECT idem.stored_relations() LOOP
    EXECUTE format('REVOKE ALL ON %s FROM %I', stored, role);
  END LOOP;
END
$$;
COMMENT ON FUNCTION idem.revoke_levels IS 'internal: the revokes behind idem_revoke';

CREATE FUNCTION idem.members(catalog regclass) RETURNS SETOF oid LANGUAGE sql STABLE
BEGIN ATOMIC
  SELECT d.objid FROM pg_depend d JOIN pg_extension e ON e.oid = d.refobjid
  WHERE d.classid = catalog::oid AND d.refclassid = 'pg_extension'::regclass::oid
    AND d.deptype = 'e' AND e.extname = 'idem';
END;
COMMENT ON FUNCTION idem.members IS 'internal: the extension''s objects in one system catalog';

CREATE FUNCTION idem.stored_relations() RETURNS SETOF regclass LANGUAGE sql STABLE
BEGIN ATOMIC
  SELECT oid::regclass FROM pg_class
  WHERE oid IN (SELECT idem.members('pg_class')) AND relkind IN ('r', 'S') ORDER BY relname;
END;
COMMENT ON FUNCTION idem.stored_relations IS 'internal: the extension''s tables and sequences';

CREATE FUNCTION @extschema@.idem_grant(role name, level text DEFAULT 'app') RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_grant IS 'gives a role a level: app, relay, monitor, backup or admin';

CREATE FUNCTION @extschema@.idem_revoke(role name) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_revoke IS 'takes every level away from a role';

