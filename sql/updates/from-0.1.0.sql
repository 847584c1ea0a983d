
-- From 0.1.0.  The numbered files follow, and replace every function and view that this leaves.

-- The capture triggers keep calling this function, so the mirrors stay valid.
ALTER FUNCTION sift.capture RENAME TO sift_capture;
ALTER FUNCTION sift.sift_capture SET SCHEMA pg_catalog;
GRANT EXECUTE ON FUNCTION pg_catalog.sift_capture TO PUBLIC;

-- This table never held a row.  It is made again, logged.
ALTER EXTENSION sift_fdw DROP TABLE sift.dumped_definitions;
DROP TABLE sift.dumped_definitions;

DROP FUNCTION sift.definitions_to_dump, sift.before_table_ddl, sift.follow_search, sift.tree_constants, sift.caller;
DROP PROCEDURE sift.require_owner, sift.check_options;

REVOKE EXECUTE ON FUNCTION sift.fdw_handler, sift.fdw_validator, sift.json_total, sift.log_name FROM PUBLIC;
