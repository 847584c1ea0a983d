// Kernels for the ranges that types/range.ts holds, and for OVERLAPS.
import { BOOL } from '../../protocol/builtins.js';
import { type CallSite, entriesFor, type Family, type ScalarKernel } from '../kernel.js';
import { duck, extremeOf, raiseIf, type Sql } from '../sql.js';
import { type Bound, fromRangeParts, type RangeParts, rangeParts } from '../types/range.js';
import { at, fromParts, mapParts, NATIVE, native, type Value } from '../value.js';
import { plusInterval } from './datetime/arithmetic.js';

/** Makes a kernel refuse an argument that is held as text, and compute each part of the others only once. */
function onHeld(kernel: ScalarKernel): ScalarKernel {
  return (site, ...args) =>
    args.some(({ encoding }) => encoding.kind === 'text')
      ? undefined
      : kernel(site, ...args.map((arg) => (arg.constant === undefined ? mapParts(arg, site.share) : arg)));
}

/** A test that is NULL if either argument is. */
function testing(toSql: (a: Value, b: Value) => Sql): ScalarKernel {
  return onHeld((_, a, b) =>
    native(BOOL, duck`CASE WHEN ${a.sql} IS NOT NULL AND ${b.sql} IS NOT NULL THEN ${toSql(a, b)} END`),
  );
}

/** Whether some value lies within both a lower and an upper bound. */
function meets(lower: Bound, upper: Bound): Sql {
  const touches = duck`${lower.value} = ${upper.value} AND ${lower.isIncluded} AND ${upper.isIncluded}`;
  return duck`((${lower.value} < ${upper.value} OR ${touches}) IS NOT FALSE)`;
}

/** Whether one bound lets through all that another on the same side does. `outwards` compares towards that side. */
function covers(wide: Bound, narrow: Bound, outwards: '<' | '>'): Sql {
  const ties = duck`${wide.value} = ${narrow.value} AND (${wide.isIncluded} OR NOT ${narrow.isIncluded})`;
  return duck`(${wide.value} IS NULL OR (${wide.value} ${outwards} ${narrow.value} OR ${ties}) IS TRUE)`;
}

function overlap(a: RangeParts, b: RangeParts): Sql {
  return duck`NOT ${a.isEmpty} AND NOT ${b.isEmpty} AND ${meets(a.lower, b.upper)} AND ${meets(b.lower, a.upper)}`;
}

function holdsElement(range: Value, { sql }: Value): Sql {
  const point = { value: sql, isIncluded: duck`true` };
  return overlap(rangeParts(range), { isEmpty: duck`false`, lower: point, upper: point });
}

function holdsRange(outer: Value, inner: Value): Sql {
  const [a, b] = [rangeParts(outer), rangeParts(inner)];
  return duck`${b.isEmpty} OR NOT ${a.isEmpty} AND ${covers(a.lower, b.lower, '<')} AND ${covers(a.upper, b.upper, '>')}`;
}

/** A range of integers or dates includes its lower bound and not its upper one, so other bounds move up by one. */
function canonical({ isEmpty, lower, upper }: RangeParts, flags: string): RangeParts {
  const from = flags.startsWith('[') ? lower.value : duck`add(${lower.value}, 1)`;
  const to = flags.endsWith(']') ? duck`add(${upper.value}, 1)` : upper.value;
  return {
    // This reads both bounds in any case, so that an overflow in either raises.
    isEmpty: duck`(coalesce(${from} >= ${to}, false) OR ${isEmpty})`,
    lower: { value: from, isIncluded: duck`(${from} IS NOT NULL)` },
    upper: { value: to, isIncluded: duck`false` },
  };
}

function constructing(isDiscrete: boolean): ScalarKernel {
  return onHeld((site, from, to, given?: Value) => {
    const flags = given ? (given.constant ?? '') : '[)';
    const encoding = [from, to].find((bound) => bound.encoding.kind !== 'native')?.encoding ?? NATIVE;
    if (!/^[[(][\])]$/.test(flags) || (isDiscrete && encoding !== NATIVE)) return undefined;
    const bound = ({ sql }: Value, isIncluded: boolean): Bound => ({
      value: sql,
      isIncluded: isIncluded ? duck`(${sql} IS NOT NULL)` : duck`false`,
    });
    const isPointless = flags === '[]' ? duck`false` : duck`coalesce(${from.sql} = ${to.sql}, false)`;
    const parts = {
      isEmpty: isPointless,
      lower: bound(from, flags.startsWith('[')),
      upper: bound(to, flags.endsWith(']')),
    };
    const { isEmpty, ...bounds } = isDiscrete ? canonical(parts, flags) : parts;
    return fromRangeParts(site.type, encoding, { isEmpty: raiseIf(duck`${from.sql} > ${to.sql}`, isEmpty), ...bounds });
  });
}

function boundKernels(side: 'lower' | 'upper'): Record<string, ScalarKernel> {
  const testingBound = (toSql: (bound: Bound) => Sql): ScalarKernel =>
    onHeld((_, range) =>
      native(
        BOOL,
        duck`CASE WHEN ${range.sql} THEN false WHEN NOT ${range.sql} THEN ${toSql(rangeParts(range)[side])} END`,
      ),
    );
  return {
    [`${side}(anyrange)`]: onHeld((site, range) =>
      fromParts(site.type, range.encoding, [
        duck`CASE WHEN NOT ${range.sql} THEN ${rangeParts(range)[side].value} END`,
      ]),
    ),
    [`${side}_inc(anyrange)`]: testingBound(({ isIncluded }) => isIncluded),
    [`${side}_inf(anyrange)`]: testingBound(({ value }) => duck`${value} IS NULL`),
  };
}

/** One side of OVERLAPS, whose ends may come in either order. With one end NULL, the other is its start. */
function period(site: CallSite, ends: readonly Value[]): { readonly start: Sql; readonly end: Sql } {
  const [a, b] = [at(ends, 0).sql, at(ends, 1).sql];
  return {
    start: site.share(extremeOf('least', [a, b])),
    end: site.share(duck`CASE WHEN ${a} >= ${b} THEN ${a} WHEN ${a} < ${b} THEN ${b} END`),
  };
}

const periodsOverlap: ScalarKernel = onHeld((site, ...args) => {
  const [a, b] = [period(site, args.slice(0, 2)), period(site, args.slice(2))];
  const startsWithin = (x: typeof a, y: typeof a): Sql => duck`${x.start} > ${y.start} AND ${x.start} < ${y.end}`;
  return native(
    BOOL,
    duck`CASE WHEN ${startsWithin(a, b)} OR ${startsWithin(b, a)} THEN true
      WHEN ${a.end} IS NOT NULL AND ${b.end} IS NOT NULL THEN ${a.start} = ${b.start} END`,
  );
});

/** An end may be given as an interval from the start. */
const overlaps: ScalarKernel = (site, ...args) => {
  const ends = args.map((arg, position) => {
    if (arg.type.name !== 'interval') return arg;
    const start = at(args, position - 1);
    return plusInterval({ ...site, type: start.type }, start, arg);
  });
  return ends.every((end) => end !== undefined) ? periodsOverlap(site, ...ends) : undefined;
};

const ELEMENTS = {
  int4range: 'int4',
  int8range: 'int8',
  daterange: 'date',
  tsrange: 'timestamp',
  tstzrange: 'timestamptz',
};

export const range: Family = {
  scalars: {
    ...entriesFor(Object.entries(ELEMENTS), ([name, type]) =>
      entriesFor(['', ',text'], (flags) => ({
        [`${name}(${type},${type}${flags})`]: constructing(!type.startsWith('timestamp')),
      })),
    ),
    'range_overlaps(anyrange,anyrange)': testing((a, b) => overlap(rangeParts(a), rangeParts(b))),
    'range_contains(anyrange,anyrange)': testing(holdsRange),
    'range_contained_by(anyrange,anyrange)': testing((a, b) => holdsRange(b, a)),
    'range_contains_elem(anyrange,anyelement)': testing(holdsElement),
    'elem_contained_by_range(anyelement,anyrange)': testing((element, held) => holdsElement(held, element)),
    'isempty(anyrange)': onHeld((_, { sql }) => native(BOOL, sql)),
    ...boundKernels('lower'),
    ...boundKernels('upper'),
    'overlaps(time,time,time,time)': overlaps,
    ...entriesFor(['timestamp', 'timestamptz'], (type) =>
      entriesFor([type, 'interval'], (first) =>
        entriesFor([type, 'interval'], (second) => ({ [`overlaps(${type},${first},${type},${second})`]: overlaps })),
      ),
    ),
  },
};
