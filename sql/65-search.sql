
CREATE FUNCTION sift.text_matches(text, text) RETURNS boolean
LANGUAGE c STRICT STABLE PARALLEL SAFE COST 200 AS 'MODULE_PATHNAME', 'sift_text_matches';

CREATE OPERATOR pg_catalog.@@> (
  LEFTARG = text, RIGHTARG = text, FUNCTION = sift.text_matches, RESTRICT = contsel, JOIN = contjoinsel);
COMMENT ON OPERATOR pg_catalog.@@> (text, text) IS 'Whether the text matches the search query';

CREATE FUNCTION sift.score(text) RETURNS float8
LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'sift_no_score';
COMMENT ON FUNCTION sift.score IS 'The BM25 score of the row, for the match on this column in the same query level';

CREATE FUNCTION sift.sections(VARIADIC text[]) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN array_to_string($1, E'\035');
COMMENT ON FUNCTION sift.sections IS 'To the left of @@>, several columns as the fields of one document';

CREATE FUNCTION sift.field_query(query text, weights text) RETURNS text
LANGUAGE sql STRICT IMMUTABLE PARALLEL SAFE RETURN E'\035' || weights || E'\035' || query;
COMMENT ON FUNCTION sift.field_query IS 'A search query with its own fields and weights, such as ''title^3, body''';

CREATE FUNCTION sift.plain_query(typed text) RETURNS text
LANGUAGE sql STRICT IMMUTABLE PARALLEL SAFE
RETURN regexp_replace(lower(typed COLLATE "C"),
  CASE regexp_count(typed COLLATE "C", E'["\\u201C-\\u201E]') % 2
    WHEN 0 THEN E'[(){}^~*?/:\\035]' ELSE E'[(){}^~*?/:\\035"\\u201C-\\u201E]' END, ' ', 'g');
COMMENT ON FUNCTION sift.plain_query IS 'A search query for all the words and quoted phrases of a text, which has no other syntax';

-- The planner hook writes the operator and the score in terms of these.
CREATE FUNCTION sift.parse_search(queries text[], stem boolean, fields text[], weights float8[]) RETURNS text[]
LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'sift_parse_search';

CREATE FUNCTION sift.matches_support(internal) RETURNS internal
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'sift_matches_support';

CREATE FUNCTION sift.matches(program text[], VARIADIC fields "any") RETURNS boolean
LANGUAGE c IMMUTABLE PARALLEL SAFE COST 200 SUPPORT sift.matches_support AS 'MODULE_PATHNAME', 'sift_matches';

CREATE FUNCTION sift.bm25(program text[], VARIADIC fields "any") RETURNS float8
LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'sift_no_score';

-- A refresh builds search sidecars with these.
CREATE FUNCTION sift.analyzer(stem boolean) RETURNS text
LANGUAGE c STRICT STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'sift_analyzer';

CREATE FUNCTION sift.postings(document text, stem boolean) RETURNS text
LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE COST 200 AS 'MODULE_PATHNAME', 'sift_postings';
