
-- Full-text search: the operator @@>, sift.score, and the functions that the planner hook rewrites them to.

-- The planner calls this support function for each match.  In a session without the preload, that loads the library,
-- which then binds the match that its planner hook has missed.
CREATE OR REPLACE FUNCTION sift.matches_support(internal) RETURNS internal
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'sift_matches_support';

CREATE OR REPLACE FUNCTION sift.text_matches(text, text) RETURNS boolean
LANGUAGE c STRICT STABLE PARALLEL SAFE COST 200 SUPPORT sift.matches_support
AS 'MODULE_PATHNAME', 'sift_text_matches';

DO $$ BEGIN
  IF current_setting('sift_script.existing') = '{}' THEN
    CREATE OPERATOR pg_catalog.@@> (
      LEFTARG = text, RIGHTARG = text, FUNCTION = sift.text_matches, RESTRICT = contsel, JOIN = contjoinsel);
  END IF;
END $$;
COMMENT ON OPERATOR pg_catalog.@@> (text, text) IS 'Whether the text matches the search query';

CREATE OR REPLACE FUNCTION sift.score(text) RETURNS float8
LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'sift_no_score';
COMMENT ON FUNCTION sift.score IS 'The BM25 score of the row, for the match on this column in the same query level';

CREATE OR REPLACE FUNCTION sift.sections(VARIADIC text[]) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN array_to_string($1, E'\035');
COMMENT ON FUNCTION sift.sections IS 'To the left of @@>, several columns as the fields of one document';

-- STABLE, so that the call stays in the expression for a match to see.
CREATE OR REPLACE FUNCTION sift.stemmed(text) RETURNS text
LANGUAGE c STRICT STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'sift_same_text';
COMMENT ON FUNCTION sift.stemmed IS 'To the left of @@>, a text that matches by English stems wherever it comes from';

CREATE OR REPLACE FUNCTION sift.unstemmed(text) RETURNS text
LANGUAGE c STRICT STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'sift_same_text';
COMMENT ON FUNCTION sift.unstemmed IS 'To the left of @@>, a text that matches by whole words wherever it comes from';

CREATE OR REPLACE FUNCTION sift.check_stored_matches(relation regclass) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'sift_check_stored_matches';

CREATE OR REPLACE FUNCTION sift.field_query(query text, weights text) RETURNS text
LANGUAGE sql STRICT IMMUTABLE PARALLEL SAFE RETURN E'\035' || weights || E'\035' || query;
COMMENT ON FUNCTION sift.field_query IS 'A search query with its own fields and weights, such as ''title^3, body''';

CREATE OR REPLACE FUNCTION sift.plain_query(typed text) RETURNS text
LANGUAGE sql STRICT IMMUTABLE PARALLEL SAFE
RETURN regexp_replace(lower(typed COLLATE "C"),
  CASE regexp_count(typed COLLATE "C", E'["\\u201C-\\u201E]') % 2
    WHEN 0 THEN E'[(){}^~*?/:\\035]' ELSE E'[(){}^~*?/:\\035"\\u201C-\\u201E]' END, ' ', 'g');
COMMENT ON FUNCTION sift.plain_query IS 'A search query for all the words and quoted phrases of a text, which has no other syntax';

-- The planner hook writes the operator and the score in terms of these.
CREATE OR REPLACE FUNCTION sift.parse_search(queries text[], stem boolean, fields text[], weights float8[])
RETURNS text[] LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'sift_parse_search';

CREATE OR REPLACE FUNCTION sift.parse_fields(queries text[], stems boolean[], fields text[], weights float8[])
RETURNS text[] LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'sift_parse_fields';

CREATE OR REPLACE FUNCTION sift.matches(program text[], VARIADIC fields "any") RETURNS boolean
LANGUAGE c IMMUTABLE PARALLEL SAFE COST 200 SUPPORT sift.matches_support AS 'MODULE_PATHNAME', 'sift_matches';

CREATE OR REPLACE FUNCTION sift.bm25(program text[], VARIADIC fields "any") RETURNS float8
LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'sift_no_score';

-- The texts that a score's statistics come from.  Whoever holds such a value may read them, so only the planner hook
-- can make one: never give the type a cast, a receive function or a function that returns it.
DO $$ BEGIN
  IF to_regtype('sift.corpora') IS NULL THEN
    CREATE TYPE sift.corpora;
    CREATE FUNCTION sift.corpora_in(cstring) RETURNS sift.corpora
    LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'sift_corpora_in';
    CREATE FUNCTION sift.corpora_out(sift.corpora) RETURNS cstring
    LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'sift_corpora_out';
    CREATE TYPE sift.corpora (INPUT = sift.corpora_in, OUTPUT = sift.corpora_out);
  END IF;
END $$;

-- The score on the normal plan.
CREATE OR REPLACE FUNCTION sift.heap_score(program text[], corpora sift.corpora, VARIADIC fields "any")
RETURNS float8 LANGUAGE c STABLE PARALLEL RESTRICTED COST 200 AS 'MODULE_PATHNAME', 'sift_heap_score';

-- The type under a domain, however deeply nested, or else the type itself.
CREATE OR REPLACE FUNCTION sift.base_type(type regtype) RETURNS regtype
LANGUAGE sql STRICT STABLE
RETURN (
  WITH RECURSIVE bases (oid, depth) AS (
    SELECT base_type.type::oid, 0
    UNION ALL
    SELECT typbasetype, depth + 1 FROM bases JOIN pg_type USING (oid) WHERE typtype = 'd')
  SELECT oid::regtype FROM bases ORDER BY depth DESC LIMIT 1);

-- A refresh builds search sidecars with these.
CREATE OR REPLACE FUNCTION sift.analyzer(stem boolean) RETURNS text
LANGUAGE c STRICT STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'sift_analyzer';

CREATE OR REPLACE FUNCTION sift.postings(document text, stem boolean) RETURNS text
LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE COST 200 AS 'MODULE_PATHNAME', 'sift_postings';

-- Updates the option "search" after a column's rename.  If a dropped column left an entry under the new name, that
-- entry is removed.  Whatever goes wrong is a warning, never the user's error.  lock_timeout is below the default
-- deadlock_timeout, so that the wait for the definition ends before it could fail somebody as a deadlock.
CREATE OR REPLACE FUNCTION sift.rename_searched(relation regclass, old_name text, new_name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '500ms' SET exit_on_error = off AS $$
DECLARE
  declared CONSTANT jsonb := jsonb_build_object('search', jsonb_build_array(jsonb_build_object('column', old_name)));
BEGIN
  PERFORM FROM sift.definitions d WHERE d.relation = rename_searched.relation AND options::jsonb @> declared;
  IF NOT FOUND THEN
    RETURN;
  END IF;
  CALL sift.lock_definition(relation);
  PERFORM sift.put('sift.definitions', d.relation, jsonb_set(options::jsonb, '{search}', (
      SELECT jsonb_agg(CASE field ->> 'column' WHEN old_name THEN field || jsonb_build_object('column', new_name)
                       ELSE field END ORDER BY i)
      FROM jsonb_array_elements(options::jsonb -> 'search') WITH ORDINALITY AS f (field, i)
      WHERE field ->> 'column' <> new_name))::text)
    FROM sift.definitions d WHERE d.relation = rename_searched.relation AND options::jsonb @> declared;
EXCEPTION WHEN OTHERS THEN
  RAISE WARNING 'the search options of % could not follow the rename of "%": %', relation, old_name, SQLERRM
    USING HINT = format('If that column is searched, run "sift add %s" with --search again.', relation);
END $$;
