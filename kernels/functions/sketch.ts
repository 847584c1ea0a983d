// The kernel of sift.approx_count_distinct, a HyperLogLog sketch. A value's mark is one integer that holds the register
// which the value goes to, and its rank there. The set of marks decides the estimate. Unlike registers, marks can be
// counted and subtracted, so a rollup that has them as a key stays right when rows are deleted.
import { callEngine } from '../exact/functions.js';
import { REGISTER_BITS, TOP_RANK } from '../exact/sketch.js';
import type { AggregateKernel, CallSite, Family } from '../kernel.js';
import { cast, duck, type Sql } from '../sql.js';
import { keyOf } from '../storage.js';
import { native, type Value } from '../value.js';

export const APPROX_COUNT_DISTINCT = 'sift.approx_count_distinct(anyelement)';

const RANK_BITS = 6;
const LARGEST: Sql = duck`${2n ** 63n - 1n}::BIGINT`;

/** What DuckDB's hash() must be given to agree with fdw-shim/hll.c. */
function hashed(value: Value): Sql | undefined {
  const key = keyOf(value, 'equality');
  if (key === undefined) return undefined;
  const onTimeline = (finite: Sql): Sql =>
    value.encoding.kind === 'native'
      ? finite
      : duck`CASE WHEN isfinite(${key}) THEN ${finite} WHEN ${key} = 'infinity' THEN ${LARGEST} WHEN ${key} = '-infinity' THEN -${LARGEST} END`;
  const { name } = value.type;
  if (/^(text|varchar|bpchar|uuid)$/.test(name)) return key;
  if (/^int[248]$/.test(name)) return cast(key, 'BIGINT');
  if (name === 'date') return onTimeline(cast(duck`${key} - DATE '1970-01-01'`, 'BIGINT'));
  return /^timestamp(tz)?$/.test(name) ? onTimeline(duck`epoch_us(${key})`) : undefined;
}

/** The value's mark as an INTEGER, or NULL for NULL. Undefined for a type that only PostgreSQL can hash. */
export function markOf(value: Value, share: CallSite['share']): Sql | undefined {
  const input = hashed(value);
  if (input === undefined) return undefined;
  const hash = share(duck`CASE WHEN ${value.sql} IS NOT NULL THEN hash(${input}) END`);
  const stop = 2 ** (TOP_RANK - 1);
  const low = share(duck`(${cast(duck`${hash} & ${stop - 1}::UBIGINT`, 'BIGINT')} | ${stop})`);
  const register = cast(duck`${hash} >> ${64 - REGISTER_BITS}::UBIGINT`, 'INTEGER');
  return duck`((${register} << ${RANK_BITS}) + bit_count(xor(${low}, ${low} - 1)))`;
}

/** The aggregate that estimates the number of distinct values from their marks. */
export const estimateFromMarks: AggregateKernel = (site, mark) => {
  const marks = site.state('list', duck`DISTINCT ${mark.sql}`);
  return ({ type, share }) => {
    const sorted = share(duck`list_sort(coalesce(${marks}, []::INTEGER[]), 'DESC', 'NULLS LAST')`);
    const highest = duck`list_filter(list_zip(${sorted}, list_prepend(-1, ${sorted})),
      lambda pair: (pair[1] >> ${RANK_BITS}) <> (pair[2] >> ${RANK_BITS}))`;
    const weights = share(
      duck`list_transform(${highest}, lambda pair: 1::BIGINT << (${TOP_RANK} - (pair[1] & ${2 ** RANK_BITS - 1})))`,
    );
    const totals = [duck`len(${weights})`, duck`coalesce(list_sum(${weights}), 0)`].map((sql) => cast(sql, 'VARCHAR'));
    return native(type, cast(callEngine('sketch_estimate', ...totals), 'BIGINT'));
  };
};

export const sketch: Family = {
  aggregates: {
    [APPROX_COUNT_DISTINCT]: (site, value) => {
      // Listing the marks of each frame of a window would take quadratic time.
      const mark = site.windowed ? undefined : markOf({ ...value, sql: site.share(value.sql) }, site.share);
      return mark === undefined ? undefined : estimateFromMarks(site, native(site.type, mark));
    },
  },
};
