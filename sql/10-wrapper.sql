CREATE SCHEMA sift;
GRANT USAGE ON SCHEMA sift TO PUBLIC;

CREATE FUNCTION sift.fdw_handler() RETURNS fdw_handler
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'sift_fdw_handler';

CREATE FUNCTION sift.fdw_validator(text[], oid) RETURNS void
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'sift_fdw_validator';

CREATE FOREIGN DATA WRAPPER sift_fdw HANDLER sift.fdw_handler VALIDATOR sift.fdw_validator;
