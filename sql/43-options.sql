
-- Generated from sync/options/registry.ts by `npm run generate`.  Do not edit.

-- The options that sift.add() takes.  A requirement follows the option's name in the error for a bad value.
CREATE OR REPLACE FUNCTION sift.known_options(OUT name text, OUT json_type text, OUT set_by text, OUT requirement text)
RETURNS SETOF record LANGUAGE sql IMMUTABLE
BEGIN ATOMIC
  VALUES
    ('rollups', 'array', 'superuser', 'must be an array of strings'),
    ('paths', 'array', 'superuser', 'must be an array of strings'),
    ('hll', 'array', 'superuser', 'must be an array of strings'),
    ('search', 'array', 'superuser', 'must list each column once, with a weight from 0 to 10000, as in [{"column": "title", "weight": 3}]'),
    ('stemmer', 'string', 'superuser', 'must be "en"'),
    ('sortBy', 'array', 'superuser', 'must be an array of column names, each once'),
    ('where', 'string', 'superuser', 'must be a condition'),
    ('excludeColumns', 'array', 'superuser', 'must be an array of column names, each once'),
    ('sidecarBudget', 'number', 'owner', 'must be a percentage from 0 to 1000'),
    ('refreshSchedule', 'string', 'owner', 'must be an interval, such as 30s or 6h, or a cron pattern, such as "0 3 * * *"'),
    ('refreshAfter', 'number', 'owner', 'must be a whole number of rows from 1'),
    ('compactSchedule', 'string', 'owner', 'must be an interval, such as 30s or 6h, or a cron pattern, such as "0 3 * * *"'),
    ('sidecarSchedule', 'string', 'owner', 'must be an interval, such as 30s or 6h, or a cron pattern, such as "0 3 * * *"'),
    ('collectSchedule', 'string', 'owner', 'must be an interval, such as 30s or 6h, or a cron pattern, such as "0 3 * * *"'),
    ('purgeWithin', 'string', 'owner', 'must be a length of time, such as 90s, 6h or 7d'),
    ('logLimit', 'number', 'superuser', 'must be a whole number of pages from 4 to 131072');
END;

-- Whether the option may have this value, as far as SQL can judge.  The value must be of the option's JSON type.
CREATE OR REPLACE FUNCTION sift.option_accepts(name text, value jsonb) RETURNS boolean
LANGUAGE sql IMMUTABLE
RETURN CASE
  WHEN name IN ('rollups', 'paths', 'hll') THEN
    NOT EXISTS (SELECT FROM jsonb_array_elements(value) AS item WHERE (jsonb_typeof(item) = 'string') IS NOT TRUE)
  WHEN name IN ('search') THEN
    NOT EXISTS (SELECT FROM jsonb_array_elements(value) AS item WHERE (jsonb_typeof(item -> 'column') = 'string' AND item -> 'weight' BETWEEN '0' AND '10000') IS NOT TRUE) AND (SELECT count(DISTINCT item -> 'column') = count(*) FROM jsonb_array_elements(value) AS item)
  WHEN name IN ('stemmer') THEN
    value = '"en"'
  WHEN name IN ('sortBy', 'excludeColumns') THEN
    NOT EXISTS (SELECT FROM jsonb_array_elements(value) AS item WHERE (jsonb_typeof(item) = 'string') IS NOT TRUE) AND (SELECT count(DISTINCT item) = count(*) FROM jsonb_array_elements(value) AS item)
  WHEN name IN ('where') THEN
    true
  WHEN name IN ('sidecarBudget') THEN
    value::numeric BETWEEN 0 AND 1000
  WHEN name IN ('refreshSchedule', 'compactSchedule', 'sidecarSchedule', 'collectSchedule') THEN
    (value #>> '{}') COLLATE "C" ~ $regex$^(@(yearly|annually|monthly|weekly|daily|hourly|minutely|secondly|weekdays|weekends)|[\s\u00a0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff]*(([-0-9*?,/#()LH]|[a-zA-Z]{3})+[\s\u00a0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff]+){4,5}([-0-9*?,/#()LH]|[a-zA-Z]{3})+[\s\u00a0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff]*)$$regex$ OR (
      SELECT part[1]::numeric * CASE
        WHEN part[2] ~* $regex$^(s|secs?|seconds?)$$regex$ THEN 1000
        WHEN part[2] ~* $regex$^(m|mins?|minutes?)$$regex$ THEN 60000
        WHEN part[2] ~* $regex$^(h|hrs?|hours?)$$regex$ THEN 3600000
        WHEN part[2] ~* $regex$^(d|days?)$$regex$ THEN 86400000
        WHEN part[2] ~* $regex$^(w|weeks?)$$regex$ THEN 604800000
      END >= 1000
      FROM regexp_match((value #>> '{}') COLLATE "C", $regex$^[\s\u00a0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff]*(\d+(?:\.\d+)?)[\s\u00a0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff]*([a-z]+)[\s\u00a0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff]*$$regex$, 'i') AS part)
  WHEN name IN ('refreshAfter') THEN
    value::numeric BETWEEN 1 AND 9007199254740991 AND value::numeric % 1 = 0
  WHEN name IN ('purgeWithin') THEN
    (
      SELECT part[1]::numeric * CASE
        WHEN part[2] ~* $regex$^(s|secs?|seconds?)$$regex$ THEN 1000
        WHEN part[2] ~* $regex$^(m|mins?|minutes?)$$regex$ THEN 60000
        WHEN part[2] ~* $regex$^(h|hrs?|hours?)$$regex$ THEN 3600000
        WHEN part[2] ~* $regex$^(d|days?)$$regex$ THEN 86400000
        WHEN part[2] ~* $regex$^(w|weeks?)$$regex$ THEN 604800000
      END >= 1000
      FROM regexp_match((value #>> '{}') COLLATE "C", $regex$^[\s\u00a0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff]*(\d+(?:\.\d+)?)[\s\u00a0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff]*([a-z]+)[\s\u00a0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff]*$$regex$, 'i') AS part)
  WHEN name IN ('logLimit') THEN
    value::numeric BETWEEN 4 AND 131072 AND value::numeric % 1 = 0
END IS TRUE;
