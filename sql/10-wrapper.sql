
CREATE OR REPLACE FUNCTION sift.fdw_handler() RETURNS fdw_handler
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'sift_fdw_handler';

CREATE OR REPLACE FUNCTION sift.fdw_validator(text[], oid) RETURNS void
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'sift_fdw_validator';

DO $$ BEGIN
  IF current_setting('sift_script.existing') = '{}' THEN
    CREATE FOREIGN DATA WRAPPER sift_fdw HANDLER sift.fdw_handler VALIDATOR sift.fdw_validator;
  END IF;
END $$;
