
-- Functions that give a statement, or a time zone, in the form in which the shim sends it to the server.

CREATE OR REPLACE FUNCTION sift.tree(sql text) RETURNS json
LANGUAGE c STRICT STABLE AS 'MODULE_PATHNAME', 'sift_tree';
COMMENT ON FUNCTION sift.tree(text) IS 'A statement as the sift server is shown it';

-- These two are what a refresh needs to bind the declaration of a sidecar.
CREATE OR REPLACE FUNCTION sift.declared_tree(relation regclass, sql text) RETURNS json
LANGUAGE c STRICT STABLE AS 'MODULE_PATHNAME', 'sift_declared_tree';
COMMENT ON FUNCTION sift.declared_tree IS 'sift.tree(sql) as the table''s owner, with the text of each immutable parameter';

CREATE OR REPLACE FUNCTION sift.zone_offsets(name text) RETURNS text
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'sift_zone_offsets';
COMMENT ON FUNCTION sift.zone_offsets(text) IS 'A time zone, or for NULL that of the session, as the sift server is shown it';
