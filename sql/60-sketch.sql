
-- sift.approx_count_distinct, a HyperLogLog aggregate.  Its support functions are in fdw-shim/hll.c.

CREATE OR REPLACE FUNCTION sift.hll_add(bytea, anyelement) RETURNS bytea
LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'sift_hll_add';

CREATE OR REPLACE FUNCTION sift.hll_merge(bytea, bytea) RETURNS bytea
LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'sift_hll_merge';

CREATE OR REPLACE FUNCTION sift.hll_estimate(bytea) RETURNS bigint
LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'sift_hll_estimate';

CREATE OR REPLACE AGGREGATE sift.approx_count_distinct(anyelement) (
  SFUNC = sift.hll_add, COMBINEFUNC = sift.hll_merge, FINALFUNC = sift.hll_estimate,
  STYPE = bytea, SSPACE = 16388, INITCOND = '', PARALLEL = SAFE);
COMMENT ON AGGREGATE sift.approx_count_distinct(anyelement) IS
  'About how many distinct values other than NULL there are, with a standard error of 0.81%';
