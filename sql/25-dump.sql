
-- pg_dump saves an extension's data only from a table.  This one stays empty: a dump reads the definitions through
-- the table's filter, and a restore hands them to its trigger.  Unlogged, it joins no publication.
CREATE UNLOGGED TABLE IF NOT EXISTS sift.dumped_definitions (relation text, options text);

-- Any role may run pg_dump, and gets the definitions of the tables that it could dump as their owner.
CREATE OR REPLACE FUNCTION sift.definitions_to_dump(OUT relation text, OUT options text) RETURNS SETOF record
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
  SELECT c.oid::regclass::text, d.options
  FROM sift.definitions d JOIN pg_class c ON c.oid = d.relation
  WHERE pg_has_role(session_user, c.relowner, 'MEMBER') OR pg_has_role(session_user, 'pg_read_all_data', 'MEMBER')
  ORDER BY 1
$$;

SELECT pg_catalog.pg_extension_config_dump('sift.dumped_definitions',
  'WHERE false UNION ALL SELECT * FROM sift.definitions_to_dump()');

-- Any role may restore a dump, but only a superuser defines mirrors.  The dump may have left the table out.
CREATE OR REPLACE FUNCTION sift.restore_definition() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF NOT (SELECT rolsuper FROM pg_roles WHERE rolname = current_user) THEN
    RETURN NULL;
  END IF;
  IF to_regclass(NEW.relation) IS NOT NULL THEN
    PERFORM sift.put('sift.definitions', to_regclass(NEW.relation), NEW.options);
  END IF;
  RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER restore BEFORE INSERT ON sift.dumped_definitions
FOR EACH ROW EXECUTE FUNCTION sift.restore_definition();
ALTER TABLE sift.dumped_definitions ENABLE ALWAYS TRIGGER restore;
