
-- Has pg_dump carry the mirrors' definitions, and a restore put them back.

-- pg_dump saves an extension's data only from a table.  This one stays empty: a dump reads the definitions through
-- the table's filter, and a restore hands them to its trigger.  fdw-shim/mirror/dump_table.c says why C creates it.
CREATE OR REPLACE FUNCTION sift.create_dump_table() RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'sift_create_dump_table';
SELECT sift.create_dump_table() WHERE to_regclass('sift.dumped_definitions') IS NULL;

-- Any role may run pg_dump, and gets the definitions of the tables that it could dump as their owner.  The function is
-- in pg_catalog, so that a REVOKE on all functions in the schema sift fails no dump.
CREATE OR REPLACE FUNCTION pg_catalog.sift_definitions_to_dump(OUT relation text, OUT options text) RETURNS SETOF record
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
BEGIN ATOMIC
  SELECT c.oid::regclass::text,
    jsonb_strip_nulls(d.options || jsonb_build_object('layout', sift.followed_columns(c.oid, d.options -> 'layout')))::text
  FROM (SELECT m.relation, m.options::jsonb FROM sift.definitions m
        UNION ALL
        SELECT key, value::jsonb || '{"keptExclusions": true}' FROM sift.kept_exclusions) d
    JOIN pg_class c ON c.oid = d.relation
  WHERE pg_has_role(session_user, c.relowner, 'MEMBER') OR pg_has_role(session_user, 'pg_read_all_data', 'MEMBER')
  ORDER BY 1, 2;
END;

SELECT pg_catalog.pg_extension_config_dump('sift.dumped_definitions',
  'WHERE false UNION ALL SELECT * FROM pg_catalog.sift_definitions_to_dump()');

-- Stores each definition that a restore inserts.  Any role may restore a dump, but only a superuser may define mirrors,
-- so for others it does nothing.  It also skips the definition of a table that the dump left out.
CREATE OR REPLACE FUNCTION sift.restore_definition() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  relation regclass;
  options jsonb;
BEGIN
  IF NOT (SELECT rolsuper FROM pg_roles WHERE rolname = current_user) THEN
    RETURN NULL;
  END IF;
  relation := to_regclass(NEW.relation);
  options := NEW.options;
  IF relation IS NOT NULL AND sift_schema_has_its_name() THEN
    CALL sift.lock_definition(relation);
    PERFORM sift.put(CASE WHEN options ? 'keptExclusions' THEN 'sift.kept_exclusions' ELSE 'sift.definitions' END::regclass,
      relation, jsonb_strip_nulls(
        options - 'keptExclusions' || jsonb_build_object('layout', sift.restored_layout(relation, options -> 'layout')))::text);
  END IF;
  RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER restore BEFORE INSERT ON sift.dumped_definitions
FOR EACH ROW EXECUTE FUNCTION sift.restore_definition();
ALTER TABLE sift.dumped_definitions ENABLE ALWAYS TRIGGER restore;
