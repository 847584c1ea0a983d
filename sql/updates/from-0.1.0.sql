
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

-- The operator, and the views and constraints that search, keep calling these.
ALTER FUNCTION sift.text_matches RENAME TO sift_text_matches;
ALTER FUNCTION sift.sift_text_matches SET SCHEMA pg_catalog;
ALTER FUNCTION sift.parse_search RENAME TO sift_parse_search;
ALTER FUNCTION sift.sift_parse_search SET SCHEMA pg_catalog;
ALTER FUNCTION sift.matches RENAME TO sift_matches;
ALTER FUNCTION sift.sift_matches SET SCHEMA pg_catalog;
GRANT EXECUTE ON FUNCTION pg_catalog.sift_text_matches, pg_catalog.sift_parse_search, pg_catalog.sift_matches TO PUBLIC;

REVOKE EXECUTE ON FUNCTION sift.fdw_handler, sift.fdw_validator, sift.json_total, sift.log_name FROM PUBLIC;
