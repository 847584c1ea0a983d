
CREATE OR REPLACE VIEW sift.reason_codes (code, way_out) AS VALUES
  ('accelerated', 'Nothing to do. EXPLAIN ANALYZE shows where the time goes.'),
  ('bad-reply', 'Install the shim of the server''s version with `sift install`, and reconnect.'),
  ('busy', 'If the server was busy, see docs/limits.md. Otherwise run the query by itself, not from a function in another.'),
  ('changed', 'Run the query again.'),
  ('cheap', 'Nothing to do if the query is fast. If it is not, ANALYZE its tables, or lower sift.min_cost.'),
  ('correlated', 'Write the subquery as a join, or remove what keeps it in PostgreSQL.'),
  ('costly-lookup', 'Filter the rows before the function, or use a function that docs/coverage.md lists.'),
  ('crashed', 'Read the log of `sift serve`, and report the fault. Restarting it lets the query be tried again.'),
  ('disabled', 'SET sift.enabled = on;'),
  ('disk', 'Free some space on the server''s disk; `sift doctor` says how much is left.'),
  ('encoding', 'sift needs a database whose encoding is UTF8.'),
  ('finish', 'Nothing to do if few rows come back. To sort text in DuckDB, add COLLATE "C".'),
  ('index', 'Nothing to do: the index suits this query. SET sift.min_cost = 0 pushes it regardless.'),
  ('internal', 'Read the log of `sift serve`, and report the fault.'),
  ('large-lookup', 'Filter the rows before the function, or use a function that docs/coverage.md lists.'),
  ('locks', 'Compute the analytical part in a statement of its own.'),
  ('lookup', 'Nothing to do if the inputs are few. Otherwise use a function that docs/coverage.md lists, or COLLATE "C".'),
  ('many-rows', 'Filter, group or limit the rows in the query. SET sift.min_cost = 0 pushes it regardless.'),
  ('memory', 'Raise SIFT_MEMORY or SIFT_MAX_SPILL for `sift serve`, or filter the rows earlier.'),
  ('message-size', 'Run `sift refresh`, so that fewer rows go along with the query, or raise SIFT_MAX_MESSAGE.'),
  ('mirror', 'Run `sift refresh`. In a transaction that has written the table, commit first.'),
  ('mirror-column', 'Run `sift refresh`.'),
  ('mirror-file', 'Check that the server and the refresher share a data directory, and run `sift refresh`.'),
  ('mirror-format', 'Run `sift refresh`.'),
  ('mirror-stale', 'Run `sift refresh`.'),
  ('no-gain', 'Nothing to do: DuckDB has no work in this query.'),
  ('no-gain', 'Filter, join or group the rows in the same query level. SET sift.min_cost = 0 pushes more.'),
  ('no-kernel', 'Use a function that docs/coverage.md lists, or apply this one to a subquery that has grouped the rows.'),
  ('not-mirrored', 'Mirror the table with `sift add`; sift.suggest() gives the command.'),
  ('not-transparent', 'Name the tables that IMPORT FOREIGN SCHEMA made, or SET sift.transparent = on;'),
  ('parallel', 'Run the query by itself, rather than from a function in a parallel plan.'),
  ('postgres-error', 'Run the query. If it has an answer, an expression raises only for values that it never uses.'),
  ('raised', 'Run the query. If it has an answer, a value is beyond what DuckDB computes exactly.'),
  ('result-size', 'Filter, group or limit the rows in the query, or raise SIFT_MAX_RESULT.'),
  ('search', 'Nothing to do if the column is searched already. Otherwise run `sift add TABLE --search COLUMN`.'),
  ('serializable', 'Use REPEATABLE READ for this transaction.'),
  ('server-error', 'Read the log of `sift serve`.'),
  ('settings', 'Change the setting in a statement of its own, before the query.'),
  ('slower', 'Nothing to do if the query is fast. If it is not, ANALYZE its tables, or SET sift.min_cost = 0.'),
  ('stalled', 'Filter the rows before the slow function, or raise SIFT_MAX_STALL for `sift serve`.'),
  ('timeout', 'If the server was busy, see docs/limits.md. Otherwise raise statement_timeout.'),
  ('too-complex', 'Split the query, or simplify the expression.'),
  ('type', 'Cast the value to text, or leave it out of this query level.'),
  ('unavailable', 'Start `sift serve`, and check it with `sift status`.'),
  ('unsupported', 'Move this to an outer query, over a subquery that filters, joins and groups.'),
  ('version', 'Install the shim of the server''s version with `sift install`, and reconnect.');
COMMENT ON VIEW sift.reason_codes IS 'Why sift may leave work to PostgreSQL, and what to do about it';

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
