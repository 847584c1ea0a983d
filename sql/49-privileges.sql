
-- Only superusers manage mirrors, whatever default privileges say.
DO $$
DECLARE
  routine regprocedure;
  grantee text;
BEGIN
  FOR routine, grantee IN
    SELECT p.oid, CASE WHEN a.grantee = 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END
    FROM pg_proc p, aclexplode(coalesce(p.proacl, acldefault('f', p.proowner))) a
    WHERE p.pronamespace = 'sift'::regnamespace AND a.grantee <> p.proowner AND p.proname IN (
      'ping', 'leaf_problem', 'mirror_status',
      'revoke_grants', 'put', 'current_definitions', 'restore_definition',
      'current_entries', 'caller', 'require_owner', 'check_options', 'layout_columns', 'changed_layout',
      'lock_definition', 'add', 'refresh', 'drop',
      'capture_trigger', 'create_log', 'reset_log', 'drop_log', 'stop_capture', 'start_capture',
      'predicate_tree', 'predicate_text',
      'describe_leaf', 'read_pages', 'read_added', 'read_removed', 'forget_logged')
  LOOP
    EXECUTE format('REVOKE ALL ON ROUTINE %s FROM %s', routine, grantee);
  END LOOP;
END $$;

GRANT SELECT ON sift.status TO pg_monitor;
GRANT EXECUTE ON FUNCTION sift.mirror_status, sift.ping TO pg_monitor;
