
-- A script that refreshes every materialized view must leave these stores as they are.
CREATE OR REPLACE FUNCTION sift.current_entries(store text, OUT key oid, OUT value text) RETURNS SETOF record
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF to_regclass(store || '_key') IS NOT NULL THEN
    RETURN QUERY EXECUTE format('SELECT key, value FROM %s', store::regclass);
  END IF;
END $$;

CREATE MATERIALIZED VIEW IF NOT EXISTS sift.pauses USING heap WITH (vacuum_truncate = off) AS
SELECT key, value FROM sift.current_entries('sift.pauses');
CREATE UNIQUE INDEX IF NOT EXISTS pauses_key ON sift.pauses (key);
COMMENT ON MATERIALIZED VIEW sift.pauses IS 'The paused mirrors, or 0 for all, each with the time of its pause';

-- Each request has a key of its own, so that no migration waits for another, or for a job.
CREATE SEQUENCE IF NOT EXISTS sift.request_keys AS integer CYCLE;
CREATE MATERIALIZED VIEW IF NOT EXISTS sift.requests USING heap WITH (vacuum_truncate = off) AS
SELECT key, value FROM sift.current_entries('sift.requests');
CREATE UNIQUE INDEX IF NOT EXISTS requests_key ON sift.requests (key);
COMMENT ON MATERIALIZED VIEW sift.requests IS 'Refreshes that were asked for and are not done, each with its table''s oid';

-- Inside a SECURITY DEFINER function, current_user is the function's owner.
CREATE OR REPLACE FUNCTION sift.caller() RETURNS name
LANGUAGE sql STABLE RETURN coalesce(nullif(pg_catalog.current_setting('role'), 'none')::name, session_user);

CREATE OR REPLACE PROCEDURE sift.require_owner(relation regclass)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF NOT EXISTS (SELECT FROM pg_class WHERE oid = relation AND pg_has_role(sift.caller(), relowner, 'USAGE')) THEN
    RAISE insufficient_privilege USING MESSAGE = format('must be owner of table %s', relation);
  END IF;
END $$;

CREATE OR REPLACE FUNCTION sift.refresh(relation regclass) RETURNS void
LANGUAGE plpgsql STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  CALL sift.require_owner(relation);
  IF NOT EXISTS (SELECT FROM sift.definitions d WHERE d.relation = refresh.relation) THEN
    RAISE object_not_in_prerequisite_state USING MESSAGE = format('%s is not mirrored', relation),
      HINT = 'sift.add() makes a mirror.';
  END IF;
  PERFORM sift.put('sift.requests', nextval('sift.request_keys')::oid, relation::oid::text);
END $$;
COMMENT ON FUNCTION sift.refresh IS 'Has the jobs refresh a mirror once this transaction commits';

-- Any owner may set the options that hold no SQL and name no column.  The others are evaluated as a superuser.
CREATE OR REPLACE PROCEDURE sift.check_options(options jsonb)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  for_owners CONSTANT jsonb := '{"refreshSchedule": "string", "refreshAfter": "number", "compactSchedule": "string",
    "sidecarSchedule": "string", "collectSchedule": "string", "purgeWithin": "string", "sidecarBudget": "number"}';
  known CONSTANT jsonb := for_owners || '{"logLimit": "number", "rollups": "array", "paths": "array", "hll": "array",
    "search": "array", "stemmer": "string", "sortBy": "array", "where": "string", "excludeColumns": "array"}';
  option record;
BEGIN
  IF jsonb_typeof(options) IS DISTINCT FROM 'object' THEN
    RAISE invalid_parameter_value USING MESSAGE = 'the options must be a JSON object';
  END IF;
  FOR option IN SELECT key, jsonb_typeof(value) AS type FROM jsonb_each(options) LOOP
    IF NOT known ? option.key THEN
      RAISE invalid_parameter_value USING MESSAGE = format('there is no option "%s"', option.key),
        HINT = format('The options are %s.', (SELECT string_agg(k, ', ' ORDER BY k) FROM jsonb_object_keys(known) k));
    ELSIF option.type NOT IN ('null', known ->> option.key) THEN
      RAISE invalid_parameter_value
      USING MESSAGE = format('option "%s" must be a JSON %s', option.key, known ->> option.key);
    ELSIF NOT for_owners ? option.key AND NOT (SELECT rolsuper FROM pg_roles WHERE rolname = sift.caller()) THEN
      RAISE insufficient_privilege USING MESSAGE = format('only a superuser may set option "%s"', option.key);
    END IF;
  END LOOP;
  -- The shim reads these while it plans a search, so they cannot wait for the jobs to check them.
  IF options ->> 'stemmer' <> 'en' OR EXISTS (
    SELECT FROM jsonb_array_elements(nullif(options -> 'search', 'null')) AS field
    WHERE (jsonb_typeof(field -> 'column') = 'string' AND field -> 'weight' BETWEEN '0' AND '10000') IS NOT TRUE)
  THEN
    RAISE invalid_parameter_value USING MESSAGE = 'option "search" or "stemmer" is not valid',
      HINT = 'For example: {"search": [{"column": "title", "weight": 3}], "stemmer": "en"}. A weight is 0 to 10000.';
  END IF;
END $$;

-- NULL for a JSON null.
CREATE OR REPLACE FUNCTION sift.layout_columns(relation regclass, names jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  name text;
  number smallint;
  columns jsonb;
BEGIN
  FOR name IN SELECT jsonb_array_elements_text(nullif(names, 'null')) LOOP
    SELECT attnum INTO number FROM pg_attribute WHERE attrelid = relation AND attname = name AND attnum > 0;
    IF NOT FOUND THEN
      RAISE undefined_column USING MESSAGE = format('%s has no column named "%s"', relation, name);
    END IF;
    columns := coalesce(columns, '[]') || jsonb_build_object('name', name, 'number', number);
  END LOOP;
  RETURN columns;
END $$;

-- The earlier layout with these options, as sync/layout.ts stores it.  The next refresh binds a new one.
CREATE OR REPLACE FUNCTION sift.changed_layout(relation regclass, earlier jsonb, options jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  layout jsonb := coalesce(earlier, '{"boundTo": ""}');
  tree text;
BEGIN
  IF options ? 'sortBy' THEN
    layout := layout || jsonb_build_object('sortBy', sift.layout_columns(relation, options -> 'sortBy'));
  END IF;
  IF options ? 'excludeColumns' THEN
    layout := layout || jsonb_build_object('excluded', sift.layout_columns(relation, options -> 'excludeColumns'));
  END IF;
  IF options ->> 'where' IS NOT NULL THEN
    tree := sift.predicate_tree(relation, options ->> 'where');
    layout := layout || jsonb_build_object('where',
      jsonb_build_object('text', sift.predicate_text(relation, tree), 'tree', tree));
  ELSIF options ? 'where' THEN
    layout := layout - 'where';
  END IF;
  IF EXISTS (
    SELECT FROM jsonb_array_elements(nullif(layout -> 'excluded', 'null')) AS excluded
    WHERE layout -> 'sortBy' @> jsonb_build_array(excluded)
      OR strpos(layout #>> '{where, tree}', format(':varattno %s ', excluded -> 'number')) > 0)
  THEN
    RAISE invalid_parameter_value USING MESSAGE = 'neither sortBy nor where can use a column in excludeColumns';
  END IF;
  RETURN CASE WHEN jsonb_strip_nulls(layout) - 'boundTo' <> '{}' THEN layout END;
END $$;

-- Two transactions that define one mirror take turns.  The first key is the bytes of "sifd".
CREATE OR REPLACE PROCEDURE sift.lock_definition(relation regclass)
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS
$$ SELECT pg_advisory_xact_lock(x'73696664'::int4, relation::oid::int4) $$;

CREATE OR REPLACE FUNCTION sift.add(relation regclass, options jsonb DEFAULT '{}') RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  earlier jsonb;
  covering regclass;
BEGIN
  CALL sift.require_owner(relation);
  CALL sift.check_options(options);
  IF getdatabaseencoding() <> 'UTF8' OR NOT EXISTS (
    SELECT FROM pg_class c LEFT JOIN pg_am a ON a.oid = c.relam
    WHERE c.oid = relation AND c.oid >= 16384 AND c.relpersistence = 'p'
      AND (c.relkind = 'p' OR c.relkind = 'r' AND a.amname = 'heap'))
  THEN
    RAISE wrong_object_type USING MESSAGE = format('%s cannot be mirrored', relation),
      HINT = 'Only permanent heap tables and partitioned tables can be, in a UTF8 database.';
  END IF;
  SELECT relid INTO covering FROM pg_partition_ancestors(add.relation) JOIN sift.definitions d ON d.relation = relid
  WHERE relid <> add.relation;
  IF FOUND THEN
    RAISE duplicate_object USING MESSAGE = format('%s is already mirrored as a partition of %s', relation, covering);
  END IF;

  CALL sift.lock_definition(relation);
  SELECT d.options INTO earlier FROM sift.definitions d WHERE d.relation = add.relation;
  options := (options - '{sortBy, where, excludeColumns}'::text[])
    || jsonb_build_object('layout', sift.changed_layout(relation, earlier -> 'layout', options));
  PERFORM sift.put('sift.definitions', relation, jsonb_strip_nulls(coalesce(earlier, '{}') || options)::text);
  PERFORM sift.refresh(relation);
END $$;
COMMENT ON FUNCTION sift.add IS 'Defines a mirror, or changes its options; the jobs build it once this transaction commits';

CREATE OR REPLACE FUNCTION sift.drop(relation regclass) RETURNS void
LANGUAGE plpgsql STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  CALL sift.require_owner(relation);
  CALL sift.lock_definition(relation);
  IF NOT EXISTS (SELECT FROM sift.definitions d WHERE d.relation = drop.relation) THEN
    RAISE NOTICE '% is not mirrored, skipping', relation;
  END IF;
  PERFORM sift.put('sift.definitions', relation, NULL);
END $$;
COMMENT ON FUNCTION sift.drop IS 'Ends a mirror; the jobs remove its triggers and files once this transaction commits';
