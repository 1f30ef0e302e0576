-- A line for each fact about the extension's objects, free of OIDs, so that installs can be compared.
WITH member AS (
  SELECT classid, objid, pg_describe_object(classid, objid, 0) AS name
  FROM pg_depend
  WHERE deptype = 'e' AND refclassid = 'pg_extension'::regclass
    AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'idem')
), function AS (
  SELECT name, p.* FROM member JOIN pg_proc p ON (classid, objid) = (p.tableoid, p.oid)
), type AS (
  SELECT name, t.* FROM member JOIN pg_type t ON (classid, objid) = (t.tableoid, t.oid)
), relation AS (
  SELECT pg_describe_object(c.tableoid, c.oid, 0) AS name, c.* FROM pg_class c
  WHERE (c.tableoid, c.oid) IN (SELECT classid, objid FROM member) OR reltype IN (SELECT oid FROM type)
), privileges (name, acl) AS (
  SELECT name, coalesce(proacl, acldefault('f', proowner)) FROM function
  UNION ALL SELECT name, coalesce(typacl, acldefault('T', typowner)) FROM type
  UNION ALL SELECT name, coalesce(relacl, acldefault('r', relowner)) FROM relation
  UNION ALL SELECT name, nspacl FROM member JOIN pg_namespace n ON (classid, objid) = (n.tableoid, n.oid)
), fact (name, aspect, detail) AS (
  SELECT name, 'member', '' FROM member
  UNION ALL
  SELECT name, 'definition', pg_get_functiondef(oid) FROM function WHERE prokind <> 'a'
  UNION ALL
  SELECT name, 'definition',
         (typtype, typlen, typalign, typstorage, typinput, typoutput, typreceive, typsend, typnotnull,
          format_type(typbasetype, typtypmod), typdefault,
          ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = type.oid ORDER BY enumsortorder))::text
  FROM type
  UNION ALL
  SELECT name, 'definition',
         (relpersistence, relreplident, relrowsecurity, reloptions, pg_get_viewdef(oid))::text
  FROM relation
  UNION ALL
  SELECT name, 'definition', (castfunc::regprocedure, castcontext, castmethod)::text
  FROM member JOIN pg_cast c ON (classid, objid) = (c.tableoid, c.oid)
  UNION ALL
  -- The numbers count, because the store reads columns by their places.
  SELECT name, 'column',
         (attnum, attname, format_type(atttypid, atttypmod), attcollation::regcollation, attnotnull,
          attstorage, attcompression, attidentity, attacl, pg_get_expr(adbin, adrelid),
          col_description(attrelid, attnum))::text
  FROM relation r
  JOIN pg_attribute ON attrelid = r.oid AND attnum > 0
  LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
  UNION ALL
  SELECT name, 'index', pg_get_indexdef(indexrelid) FROM relation JOIN pg_index ON indrelid = oid
  UNION ALL
  SELECT name, 'constraint', conname || ' ' || pg_get_constraintdef(c.oid)
  FROM member JOIN pg_constraint c ON objid IN (conrelid, contypid)
  UNION ALL
  SELECT name, 'trigger', pg_get_triggerdef(t.oid)
  FROM relation r JOIN pg_trigger t ON tgrelid = r.oid AND NOT tgisinternal
  UNION ALL
  SELECT name, 'comment', description
  FROM member JOIN pg_description ON (classoid, objoid, objsubid) = (classid, objid, 0)
  UNION ALL
  SELECT name, 'privilege', item::text FROM privileges, unnest(acl) item
  UNION ALL
  -- pg_dump leaves these out, so one too many is a user's grant that a dump would lose.
  SELECT name, 'initial privilege', item::text
  FROM member JOIN pg_init_privs ON (classoid, objoid) = (classid, objid), unnest(initprivs) item
  WHERE name LIKE 'function idem.level\_%'
  UNION ALL
  SELECT name, 'dumped', condition
  FROM pg_extension, unnest(extconfig, extcondition) dumped (oid, condition)
  JOIN relation USING (oid)
)
SELECT format('%s: %s %s', name, aspect, detail) FROM fact;
