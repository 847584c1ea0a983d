
-- Change capture: each mirror's change log, and the triggers that write to it.  sync/database/capture.ts calls these.

-- The capture triggers call this in their WHEN clause, with the writer's rights.  It logs the change and returns false,
-- so that PostgreSQL queues no trigger event, which would be much slower.  It is in pg_catalog, so that a REVOKE on all
-- functions in the schema sift fails no write.  fdw-shim/mirror/library/magic.c says why it has a library of its own.
CREATE OR REPLACE FUNCTION pg_catalog.sift_capture(leaf oid, removed tid, added tid) RETURNS boolean
LANGUAGE c AS '$libdir/sift_fdw_capture', 'sift_capture';

-- This never runs, since the WHEN clause is false.  It marks a trigger as sift's, and the trigger's arguments record
-- the log's oid and its limit in pages.
CREATE OR REPLACE FUNCTION sift.capture_trigger() RETURNS trigger
LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';

-- fdw-shim/mirror/log_file.c says what kind of relation a log is, and describes the C functions that follow.
CREATE OR REPLACE FUNCTION sift.log_name(mirror oid) RETURNS text
LANGUAGE sql IMMUTABLE RETURN 'pg_toast.sift_log_' || mirror::text;

CREATE OR REPLACE FUNCTION sift.create_log(mirror regclass) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'sift_create_log';

CREATE OR REPLACE FUNCTION sift.reset_log(log regclass) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'sift_reset_log';

CREATE OR REPLACE FUNCTION sift.remove_log(log regclass) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'sift_remove_log';

-- A mirror of version 0.1.0 has that version's log, in pg_catalog, until it is first refreshed.
CREATE OR REPLACE VIEW sift.logs AS
SELECT substring(relname FROM '[0-9]+$')::oid AS mirror, oid AS log FROM pg_catalog.pg_class
WHERE relname ~ '^sift_log_[0-9]+$' AND relnamespace IN ('pg_toast'::regnamespace, 'pg_catalog'::regnamespace);

-- Here and below, the replica role keeps event triggers from passing sift's DDL on to subscribers.
CREATE OR REPLACE PROCEDURE sift.drop_log(mirror oid)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET session_replication_role = replica AS $$
BEGIN
  PERFORM sift.remove_log(to_regclass(sift.log_name(mirror)));
  IF to_regclass('pg_catalog.sift_log_' || mirror) IS NOT NULL THEN
    EXECUTE format('DROP MATERIALIZED VIEW pg_catalog.sift_log_%s', mirror);
  END IF;
END $$;

CREATE OR REPLACE VIEW sift.capture_triggers AS
SELECT t.oid, t.tgrelid AS leaf, t.tgname AS name, t.tgenabled = 'A' AS fires,
  split_part(args, E'\\000', 1)::oid AS log, split_part(args, E'\\000', 2)::integer AS log_limit
FROM pg_catalog.pg_trigger t, encode(t.tgargs, 'escape') AS args
WHERE t.tgfoid = 'sift.capture_trigger'::regproc;

-- Each leaf with the log that holds its manifest, perhaps several times.  A materialized view has no triggers; see
-- fdw-shim/mirror/facts.c.
CREATE OR REPLACE VIEW sift.captured_leaves AS
SELECT leaf, log FROM sift.capture_triggers
UNION ALL
SELECT oid, pg_catalog.to_regclass(sift.log_name(oid))::oid FROM pg_catalog.pg_class
WHERE relkind = 'm' AND pg_catalog.to_regclass(sift.log_name(oid)) IS NOT NULL;

-- DROP TRIGGER would queue for an exclusive lock, which stalls every reader and fails a running pg_dump --jobs.  It
-- needs that lock only to keep a dump of the trigger consistent, and ours are never dumped.  So the triggers' rows are
-- deleted under the lock that ALTER TABLE takes to disable one, which waits for writers alone.
CREATE OR REPLACE PROCEDURE sift.stop_capture(leaf regclass)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET session_replication_role = replica AS $$
DECLARE
  triggers CONSTANT oid[] := ARRAY(SELECT t.oid FROM sift.capture_triggers t WHERE t.leaf = stop_capture.leaf);
BEGIN
  IF triggers <> '{}' THEN
    EXECUTE format('LOCK TABLE ONLY %s IN SHARE ROW EXCLUSIVE MODE', leaf);
    DELETE FROM pg_depend WHERE classid = 'pg_trigger'::regclass AND objid = ANY (triggers);
    DELETE FROM pg_description WHERE classoid = 'pg_trigger'::regclass AND objoid = ANY (triggers);
    DELETE FROM pg_trigger WHERE oid = ANY (triggers);
    -- Any change to the table's own row makes every session read its triggers again.
    UPDATE pg_class SET relhastriggers = true WHERE oid = leaf;
  END IF;
END $$;

-- Creates the leaf's capture triggers, and waits for its writers to do so.  This must commit before a build takes its
-- snapshot, or a write in between would be in neither the build nor the log.
CREATE OR REPLACE PROCEDURE sift.start_capture(leaf regclass, log regclass, log_limit integer)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET session_replication_role = replica AS $$
DECLARE
  event text;
  arguments text;
BEGIN
  CALL sift.stop_capture(leaf);
  FOR event, arguments IN
    VALUES ('insert', 'NEW.tableoid, NULL, NEW.ctid'),
           ('update', 'NEW.tableoid, OLD.ctid, NEW.ctid'),
           ('delete', 'OLD.tableoid, OLD.ctid, NULL')
  LOOP
    EXECUTE format('CREATE TRIGGER sift_capture_%1$s AFTER %1$s ON %2$s FOR EACH ROW WHEN (sift_capture(%3$s)) '
      'EXECUTE FUNCTION sift.capture_trigger(%4$L, %5$L)', event, leaf, arguments, log::oid, log_limit);
  END LOOP;

  INSERT INTO pg_depend
  SELECT 'pg_trigger'::regclass, t.oid, 0, 'pg_class'::regclass, start_capture.log, 0, 'a'
  FROM sift.capture_triggers t WHERE t.leaf = start_capture.leaf;

  -- The triggers must stay out of dumps.  pg_dump leaves out a trigger that has a parent, so each is made its own
  -- parent.  It leaves out internal triggers too, but those would make DISABLE TRIGGER ALL fail for an owner who is not
  -- a superuser.
  UPDATE pg_trigger SET tgenabled = 'A', tgparentid = oid
  WHERE tgrelid = leaf AND tgfoid = 'sift.capture_trigger'::regproc;
END $$;
