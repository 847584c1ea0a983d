-- Foreign tables follow their heap tables' DDL. Whatever goes wrong here is a warning, never the user's error.

CREATE OR REPLACE VIEW sift.foreign_tables AS
SELECT t.ftrelid::regclass AS foreign_table, o.schema_name, o.table_name,
       (SELECT c.oid::regclass FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
        WHERE n.nspname = o.schema_name AND c.relname = o.table_name AND c.relkind IN ('r', 'p')) AS heap_table
FROM pg_foreign_table t
  JOIN pg_foreign_server s ON s.oid = t.ftserver
  JOIN pg_foreign_data_wrapper w ON w.oid = s.srvfdw AND w.fdwname = 'sift_fdw',
  LATERAL (SELECT min(option_value) FILTER (WHERE option_name = 'schema_name')::name AS schema_name,
                  min(option_value) FILTER (WHERE option_name = 'table_name')::name AS table_name
           FROM pg_options_to_table(t.ftoptions)) o;
COMMENT ON VIEW sift.foreign_tables IS 'sift''s foreign tables; heap_table is NULL where the table is gone';

CREATE OR REPLACE FUNCTION sift.alter_columns(foreign_table regclass, statement text) RETURNS void
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'sift_alter_columns';

-- Alters a foreign table, and returns whether that worked.  "patience" is the lock_timeout for it.  By default it
-- hardly waits, because a reader that holds the foreign table may itself be waiting for the user's DDL.  ONLY keeps
-- this superuser from altering any table that inherits from the foreign table.  A rename or a new option evaluates
-- nothing, but a change of columns can run the owner's code, which sift.alter_columns guards against.
CREATE OR REPLACE FUNCTION sift.try_alter_foreign_table(foreign_table regclass, action text, patience text DEFAULT '1ms')
  RETURNS boolean LANGUAGE plpgsql
  SET search_path = pg_catalog, pg_temp SET lock_timeout = '1ms' SET exit_on_error = off AS $$
DECLARE
  statement CONSTANT text := format('ALTER FOREIGN TABLE ONLY %s %s', foreign_table, action);
BEGIN
  PERFORM set_config('lock_timeout', patience, true);
  IF split_part(action, ' ', 1) IN ('RENAME', 'OPTIONS') THEN
    EXECUTE statement;
  ELSE
    PERFORM sift.alter_columns(foreign_table, statement);
  END IF;
  RETURN true;
EXCEPTION WHEN OTHERS THEN
  RAISE WARNING 'foreign table % could not follow its heap table: %', foreign_table,
      CASE SQLSTATE WHEN '55P03' THEN 'it is in use' ELSE SQLERRM END
    USING HINT = format('Later, run: ALTER FOREIGN TABLE %s %s', foreign_table, action);
  RETURN false;
END $$;

-- The actions that give a foreign table its heap table's columns, in order, or NULL if it has them.  A foreign table
-- whose heap table is gone stays, so that its grants apply to a new table of that name.  It loses only the columns of
-- users' types and collations, which would block dropping those.
CREATE OR REPLACE FUNCTION sift.column_changes(foreign_table regclass, heap_table regclass) RETURNS text
  LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN RETURN (
  WITH columns AS (
    SELECT attrelid, attnum, attname, greatest(atttypid, attcollation) < 16384 AS built_in,
           format_type(atttypid, atttypmod) || coalesce(' COLLATE ' || nullif(attcollation, 0)::regcollation, '') AS type
    FROM pg_attribute WHERE attrelid IN (foreign_table, heap_table) AND attnum > 0 AND NOT attisdropped
  ), wanted AS (
    SELECT attname, type, row_number() OVER (ORDER BY attnum) AS place FROM columns
    WHERE CASE WHEN heap_table IS NULL THEN built_in ELSE attrelid = heap_table END
  ), shared AS (
    SELECT attname, c.type AS old_type, w.type, w.place, row_number() OVER (ORDER BY c.attnum) AS old_place
    FROM columns c JOIN wanted w USING (attname) WHERE c.attrelid = foreign_table
  ), kept AS (
    -- A column cannot be moved, so those after the first that is out of place are made again.
    SELECT * FROM shared WHERE place < ALL (SELECT old_place FROM shared WHERE place <> old_place)
  )
  SELECT string_agg(action, ', ' ORDER BY place) FROM (
    SELECT 0, format('DROP %I', attname) FROM columns
    WHERE attrelid = foreign_table AND attname NOT IN (SELECT attname FROM kept)
    UNION ALL
    SELECT place, format('ALTER %I TYPE %s', attname, type) FROM kept WHERE type <> old_type
    UNION ALL
    SELECT place, format('ADD %I %s', attname, type) FROM wanted WHERE attname NOT IN (SELECT attname FROM kept)
  ) AS actions (place, action));
END $$;

-- Foreign tables without a heap table are left as they are, since it may be yet to come, as in a restore.
CREATE OR REPLACE FUNCTION sift.follow_heap_tables(table_names name[] DEFAULT NULL, patience text DEFAULT '1ms') RETURNS void
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
  PERFORM sift.try_alter_foreign_table(foreign_table, changes, patience)
  FROM (SELECT * FROM sift.foreign_tables
        WHERE heap_table IS NOT NULL AND (table_names IS NULL OR table_name = ANY (table_names)) OFFSET 0) AS followers,
    sift.column_changes(foreign_table, heap_table) AS changes
  WHERE changes IS NOT NULL;
END $$;
COMMENT ON FUNCTION sift.follow_heap_tables IS 'gives foreign tables the columns that their heap tables have now';

-- Drops the columns of users' types from foreign tables whose heap table is gone, so that the types can be dropped.
CREATE OR REPLACE FUNCTION sift.shed_columns(table_names name[] DEFAULT NULL) RETURNS void
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
  PERFORM sift.try_alter_foreign_table(foreign_table, changes)
  FROM (SELECT * FROM sift.foreign_tables
        WHERE heap_table IS NULL AND (table_names IS NULL OR table_name = ANY (table_names)) OFFSET 0) AS orphans,
    sift.column_changes(foreign_table, NULL) AS changes
  WHERE changes IS NOT NULL;
END $$;

CREATE OR REPLACE FUNCTION sift.follow_ddl() RETURNS event_trigger
  LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off SET exit_on_error = off AS $$
DECLARE
  -- Every script of pg_dump and pg_restore sets these two.  Later parts of a dump may rely on any column that it gave
  -- a foreign table, so nothing follows what a restore creates.  The jobs catch up afterwards.
  restoring CONSTANT boolean := NOT (current_setting('check_function_bodies')::boolean OR current_setting('row_security')::boolean);
  table_names name[];
  imported regclass;
BEGIN
  IF NOT EXISTS (SELECT FROM pg_foreign_table) OR NOT sift_schema_has_its_name() THEN
    RETURN;
  ELSIF TG_EVENT = 'ddl_command_start' THEN
    -- A type is about to be dropped.  A foreign table that missed an earlier change might still use it, and block that.
    PERFORM sift.follow_heap_tables(), sift.shed_columns();
  ELSIF TG_EVENT = 'sql_drop' THEN
    table_names := ARRAY(SELECT address_names[2] FROM pg_event_trigger_dropped_objects()
                         WHERE object_type IN ('table', 'table column') AND NOT is_temporary);
    IF cardinality(table_names) > 0 THEN
      PERFORM sift.follow_heap_tables(table_names), sift.shed_columns(table_names);
    END IF;
  ELSIF restoring AND TG_TAG <> 'IMPORT FOREIGN SCHEMA' THEN
    RETURN;
  ELSIF TG_TAG IN ('CREATE FOREIGN TABLE', 'IMPORT FOREIGN SCHEMA') THEN
    FOR imported, table_names IN
      SELECT foreign_table, ARRAY[table_name] FROM sift.foreign_tables
      WHERE foreign_table IN (SELECT objid FROM pg_event_trigger_ddl_commands() WHERE classid = 'pg_class'::regclass)
    LOOP
      PERFORM sift.follow_heap_tables(table_names);
      -- Every read checks the heap table's privileges too, so by default those alone decide.
      IF TG_TAG = 'IMPORT FOREIGN SCHEMA' THEN
        EXECUTE format('GRANT SELECT ON %s TO PUBLIC', imported);
      END IF;
    END LOOP;
  ELSE
    table_names := ARRAY(
      WITH RECURSIVE changed (relid) AS (
        SELECT objid FROM pg_event_trigger_ddl_commands() WHERE classid = 'pg_class'::regclass AND schema_name <> 'pg_temp'
        UNION
        SELECT inhrelid FROM pg_inherits JOIN changed ON inhparent = relid)
      SELECT (SELECT relname FROM pg_class WHERE oid = relid) FROM changed);
    IF cardinality(table_names) > 0 THEN
      PERFORM sift.follow_heap_tables(table_names);
    END IF;
  END IF;
EXCEPTION WHEN OTHERS THEN
  RAISE WARNING 'sift''s foreign tables could not follow this statement: %', SQLERRM
    USING HINT = 'Have a superuser run SELECT sift.follow_heap_tables().';
END $$;
