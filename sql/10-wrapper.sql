
-- The foreign data wrapper, and the check that the schema sift has not been renamed.

CREATE OR REPLACE FUNCTION sift.fdw_handler() RETURNS fdw_handler
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'sift_fdw_handler';

CREATE OR REPLACE FUNCTION sift.fdw_validator(text[], oid) RETURNS void
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'sift_fdw_validator';

DO $$ BEGIN
  IF current_setting('sift_script.existing') = '{}' THEN
    CREATE FOREIGN DATA WRAPPER sift_fdw HANDLER sift.fdw_handler VALIDATOR sift.fdw_validator;
  END IF;
END $$;

-- The functions below name their schema.  If a superuser renames it, another role could create a schema "sift" with
-- functions of its own, so whatever runs as a superuser checks this first.  It is in pg_catalog to be found regardless.
CREATE OR REPLACE FUNCTION pg_catalog.sift_schema_has_its_name() RETURNS boolean
LANGUAGE sql STABLE
RETURN (SELECT nspname = 'sift' FROM pg_namespace n JOIN pg_proc p ON p.pronamespace = n.oid
        WHERE p.oid = 'sift.fdw_handler'::regproc);
