-- The numbered files run in order, both to create the extension and to update it, so each statement in them must be
-- safe to repeat.  See updates/README.md.

-- Note which objects the extension has already: none, unless this is an update.  Their privileges are left as they are.
SELECT set_config('sift_script.existing', ARRAY(
  SELECT classid || '/' || objid FROM pg_depend
  WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'sift_fdw'))::text, true);

DO $$
DECLARE
  name name;
BEGIN
  IF current_setting('sift_script.existing') = '{}' THEN
    CREATE SCHEMA sift;
    GRANT USAGE ON SCHEMA sift TO PUBLIC;
  END IF;

  -- The earlier version's event triggers must not fire while their functions are being replaced.
  FOR name IN
    SELECT evtname FROM pg_event_trigger
    WHERE tableoid || '/' || oid = ANY (current_setting('sift_script.existing')::text[])
  LOOP
    EXECUTE format('DROP EVENT TRIGGER %I', name);
  END LOOP;
END $$;
