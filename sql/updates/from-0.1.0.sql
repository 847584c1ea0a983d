
-- From 0.1.0.  The numbered files follow, and replace every function and view that this leaves.

-- The capture triggers keep calling this function, until each mirror's first refresh replaces them and their log.  To
-- do that here, the update would have to lock every mirrored table at once.
ALTER FUNCTION sift.capture RENAME TO sift_capture;
ALTER FUNCTION sift.sift_capture SET SCHEMA pg_catalog;
GRANT EXECUTE ON FUNCTION pg_catalog.sift_capture TO PUBLIC;

-- The manifests go, so each mirror is built again.  Only they say where the files are, which the last part records.
SELECT set_config('sift_script.folder', coalesce(min(substring(manifest FROM '"(mirrors/[^/"]+)/')), ''), true)
FROM sift.manifests;
ALTER EXTENSION sift_fdw DROP MATERIALIZED VIEW sift.manifests;
DROP MATERIALIZED VIEW sift.manifests;
DROP FUNCTION sift.forget_logged;
DROP PROCEDURE sift.create_log, sift.reset_log, sift.revoke_grants;

-- This table never held a row.  It is made again, logged.
ALTER EXTENSION sift_fdw DROP TABLE sift.dumped_definitions;
DROP TABLE sift.dumped_definitions;

DROP FUNCTION sift.definitions_to_dump, sift.before_table_ddl, sift.follow_search, sift.tree_constants, sift.caller;
DROP PROCEDURE sift.require_owner, sift.check_options;

REVOKE EXECUTE ON FUNCTION sift.fdw_handler, sift.fdw_validator, sift.json_total, sift.log_name FROM PUBLIC;
