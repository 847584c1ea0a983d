
CREATE OR REPLACE FUNCTION sift.inquire(sql text, advise boolean) RETURNS json
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'sift_inquire';
COMMENT ON FUNCTION sift.inquire(text, boolean) IS 'The work behind sift.explain_why() and sift.suggest()';

-- These bodies are bound now, so the caller's search_path applies only to the statement in the argument.
CREATE OR REPLACE FUNCTION sift.explain_why(sql text) RETURNS TABLE (code text, reason text, expression text, way_out text)
LANGUAGE sql STRICT
BEGIN ATOMIC
  SELECT c.code, coalesce(cause ->> 'message', 'all of the query runs in DuckDB'), nullif(cause ->> 'expression', ''),
    r.way_out
  FROM (SELECT) AS always
    LEFT JOIN json_array_elements(sift.inquire(sql, false) -> 'causes') WITH ORDINALITY AS found (cause, place) ON true
    CROSS JOIN coalesce(cause ->> 'code', 'accelerated') AS c (code)
    LEFT JOIN sift.reason_codes r ON r.code = c.code
  ORDER BY place;
END;
COMMENT ON FUNCTION sift.explain_why(text) IS 'Each reason why a query, or part of it, stays in PostgreSQL';

CREATE OR REPLACE FUNCTION sift.suggest(sql text)
RETURNS TABLE (topic text, verdict text, advice text, why text, saves_ms numeric)
LANGUAGE sql STRICT
BEGIN ATOMIC
  SELECT finding ->> 'check', finding ->> 'verdict', finding ->> 'command', finding ->> 'why',
    (finding ->> 'savesMs')::numeric
  FROM json_array_elements(sift.inquire(sql, true) -> 'assessment' -> 'findings') WITH ORDINALITY AS found (finding, place)
  ORDER BY place;
END;
COMMENT ON FUNCTION sift.suggest(text) IS 'What would make a query faster, best first.  It does not run the query';
