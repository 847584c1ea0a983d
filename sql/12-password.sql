
-- The password with which the shim logs in to the sift server.  It is derived from a salt, and is stored nowhere.

-- It is volatile so that no plan, which can be logged, holds its result as a constant.
CREATE OR REPLACE FUNCTION sift.password() RETURNS text
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'sift_password';
COMMENT ON FUNCTION sift.password() IS 'The password of the sift server; for superusers only, whatever is granted';
