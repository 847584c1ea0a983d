
CREATE FUNCTION sift.tree(sql text) RETURNS json
LANGUAGE c STRICT STABLE AS 'MODULE_PATHNAME', 'sift_tree';
COMMENT ON FUNCTION sift.tree(text) IS 'A statement as the sift server is shown it';
