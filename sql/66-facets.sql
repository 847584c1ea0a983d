
-- Facets: counts of a search's matches by the values of other columns.  Each facet becomes one generated query.

-- These run with the caller's privileges and, being STABLE, under the caller's snapshot.  Their arguments name columns
-- and never hold SQL, so they may come from a web page.  The search_path is the caller's, as policies may rely on it.

-- PL/pgSQL finds a function by its name, which a rename of the schema would break.  So sift.facet_statements puts this
-- schema on the search_path, for itself and the two functions before it.
CREATE OR REPLACE FUNCTION pg_catalog.sift_schema() RETURNS regnamespace
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (SELECT pronamespace::regnamespace FROM pg_proc WHERE oid = 'sift.score'::regproc);

-- Finds a column by a name as a user would type it.  For an array, `type` is that of its elements.  It is never a
-- domain.
CREATE OR REPLACE FUNCTION sift.facet_column(relation regclass, name text, OUT quoted text, OUT type regtype, OUT is_array boolean)
LANGUAGE plpgsql STABLE AS $$
BEGIN
  SELECT 't.' || quote_ident(attname), typcategory = 'A',
      CASE WHEN typcategory = 'A' THEN base_type(typelem) ELSE pg_type.oid END
    INTO quoted, is_array, type
    FROM pg_attribute JOIN pg_type ON pg_type.oid = base_type(atttypid)
    WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped
      AND (btrim(name) IN (attname::text, '"' || attname || '"') OR lower(btrim(name)) = attname)
    ORDER BY attname = btrim(name) DESC LIMIT 1;
  IF NOT FOUND THEN
    RAISE undefined_column USING MESSAGE = format('%s has no column "%s"', relation, name);
  END IF;
END $$;

-- Checks one facet, and gives the pieces of its query.  `bucket` is the SQL for a row's value, or for each `item` of an
-- array.  `chosen` is the condition that a row is among the facet's "selected" values.
CREATE OR REPLACE FUNCTION sift.facet_terms(relation regclass, facet jsonb, OUT name text, OUT kind text, OUT items text,
  OUT bucket text, OUT label text, OUT size bigint, OUT chosen text)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  source record;
  operand text;
  edges text[];
  labels text[];
  selected text[];
  edge_cast text;
  ascending boolean;
BEGIN
  IF jsonb_typeof(facet) = 'string' THEN
    facet := jsonb_build_object('expr', facet);
  END IF;
  IF jsonb_typeof(facet) <> 'object' OR jsonb_typeof(facet -> 'expr') IS DISTINCT FROM 'string'
    OR facet - '{expr,name,size,edges,interval,unit,selected}'::text[] <> '{}'
    OR num_nonnulls(facet -> 'edges', facet -> 'interval', facet -> 'unit') > 1
    OR jsonb_typeof(facet -> 'edges') <> 'array' OR facet -> 'edges' = '[]' OR facet -> 'edges' @> '[null]'
    OR facet ->> 'size' !~ '^[0-9]{1,18}$'
    OR jsonb_typeof(facet -> 'selected') <> 'array' OR facet -> 'interval' <= '0'
  THEN
    RAISE invalid_parameter_value USING MESSAGE = format('%s is not a facet', facet),
      HINT = 'Give a column''s name, or an object with "expr", at most one of "edges", "interval" and "unit", '
        'and perhaps "name", "size" and "selected".';
  END IF;

  source := facet_column(relation, facet ->> 'expr');
  operand := CASE WHEN source.is_array THEN 'item' ELSE source.quoted END;
  name := coalesce(facet ->> 'name', facet ->> 'expr');
  size := facet ->> 'size';
  label := 'bucket::text';
  selected := ARRAY(SELECT jsonb_array_elements_text(facet -> 'selected'));
  chosen := format('%L', selected);

  IF facet ? 'edges' THEN
    kind := 'range';
    edges := ARRAY(SELECT jsonb_array_elements_text(facet -> 'edges'));
    edge_cast := CASE WHEN source.type = ANY ('{int2,int4,int8}'::regtype[]) THEN '::numeric' END;
    -- Check that the edges ascend.  Each is coalesced with a NULL of the column, so that it is compared under the
    -- column's type and collation.
    EXECUTE (
      SELECT format('SELECT true%s FROM (SELECT (NULL::%s).*) t',
        string_agg(format(' AND coalesce(%1$s%2$s%3$s, %4$L) < %5$L', source.quoted,
          CASE WHEN source.is_array THEN '[1]' END, edge_cast, edges[i - 1], edges[i]), ''), relation)
      FROM generate_series(2, cardinality(edges)) i) INTO ascending;
    IF NOT ascending THEN
      RAISE invalid_parameter_value USING MESSAGE = format('the edges of %s do not ascend', facet);
    END IF;
    labels := ARRAY(SELECT concat(edges[i - 1], '..', edges[i]) FROM generate_series(1, cardinality(edges) + 1) i);
    SELECT format('CASE %s WHEN %s IS NOT NULL THEN %s END',
        string_agg(format('WHEN %s < %L%s THEN %s', operand, edge, edge_cast, i), ' ' ORDER BY i), operand, cardinality(labels))
      INTO bucket FROM unnest(edges) WITH ORDINALITY AS e (edge, i);
    label := format('(%L::text[])[bucket]', labels);
    chosen := format('%L', ARRAY(SELECT coalesce(array_position(labels, s), 0) FROM unnest(selected) s));
  ELSIF facet ? 'interval' THEN
    kind := 'histogram';
    bucket := format('pg_catalog.floor(%s::numeric / %2$L::numeric) * %2$L::numeric', operand, facet ->> 'interval');
  ELSIF facet ? 'unit' THEN
    kind := 'date';
    bucket := format('pg_catalog.date_trunc(%L, %s%s)%s', facet ->> 'unit', operand,
      CASE source.type WHEN 'date'::regtype THEN '::timestamp' END, CASE source.type WHEN 'date'::regtype THEN '::date' END);
  ELSE
    kind := 'value';
    bucket := operand;
    size := CASE WHEN facet ? 'size' THEN size ELSE 10 END;
  END IF;

  chosen := CASE WHEN selected <> '{}' THEN format('%s = ANY (%s)', bucket, chosen) END;
  IF source.is_array THEN
    chosen := 'EXISTS (SELECT FROM pg_catalog.unnest(' || source.quoted || ') item WHERE ' || chosen || ')';
    -- A row counts once, however many of its elements fall into one bucket.
    items := format(', LATERAL (SELECT DISTINCT %s AS bucket FROM pg_catalog.unnest(%s) item) items', bucket, source.quoted);
    bucket := 'items.bucket';
  END IF;
END $$;

CREATE OR REPLACE FUNCTION sift.facet_statements(relation regclass, key text, query text, facets jsonb) RETURNS SETOF text
LANGUAGE plpgsql STRICT STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  searched text;
BEGIN
  IF jsonb_typeof(facets) <> 'array' THEN
    RAISE invalid_parameter_value USING MESSAGE = 'the facets must be a JSON array';
  END IF;
  PERFORM set_config('search_path', format('pg_catalog, %s, pg_temp', sift_schema()), true);
  SELECT format(CASE count(*) WHEN 1 THEN '%2$s' ELSE '%s.sections(%s)' END, sift_schema(), string_agg(c.quoted, ', ' ORDER BY i))
    INTO searched
    FROM regexp_split_to_table(key, ',') WITH ORDINALITY AS k (name, i), facet_column(relation, k.name) c;

  -- A facet's counts heed the selections of the others, but not its own.
  RETURN QUERY
    WITH terms AS (
      SELECT i, f.* FROM jsonb_array_elements(facets) WITH ORDINALITY AS e (facet, i), facet_terms(relation, facet) f)
    SELECT format('SELECT %L::text, %L::text, %s, n FROM (SELECT %s AS bucket, pg_catalog.count(*) AS n FROM %s t%s '
        'WHERE %s OPERATOR(pg_catalog.@@>) %L::text%s GROUP BY 1) counts WHERE bucket IS NOT NULL ORDER BY %s LIMIT %s',
      name, kind, label, bucket, relation, items, searched, query,
      (SELECT string_agg(' AND ' || other.chosen, '') FROM terms other WHERE other.i <> terms.i),
      CASE kind WHEN 'value' THEN 'n DESC, counts.bucket' ELSE 'counts.bucket' END, coalesce(size::text, 'ALL'))
    FROM terms ORDER BY i;
END $$;

CREATE OR REPLACE FUNCTION sift.facet_counts(relation regclass, key text, query text, facets jsonb)
RETURNS TABLE (facet text, kind text, value text, count bigint)
LANGUAGE plpgsql STRICT STABLE AS $$
DECLARE
  statement pg_catalog.text;
BEGIN
  FOR statement IN
    EXECUTE pg_catalog.format('SELECT %s.facet_statements($1, $2, $3, $4)', pg_catalog.sift_schema())
    USING relation, key, query, facets
  LOOP
    RETURN QUERY EXECUTE statement;
  END LOOP;
END $$;
COMMENT ON FUNCTION sift.facet_counts IS 'Counts the matches of a search by several facets, in one snapshot';

CREATE OR REPLACE FUNCTION sift.facets(relation regclass, key text, facet text, query text, size integer DEFAULT 10)
RETURNS TABLE (value text, count bigint)
LANGUAGE sql STABLE
BEGIN ATOMIC
  SELECT c.value, c.count
  FROM sift.facet_counts(relation, key, query, jsonb_build_array(jsonb_build_object('expr', facets.facet, 'size', size))) c;
END;
COMMENT ON FUNCTION sift.facets IS 'The most frequent values of a column among the matches of a search';
