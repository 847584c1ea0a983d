// The codecs of the ranges of integers, dates and timestamps. A range is held as its two bounds and three flags, and has
// the encoding of its bounds.
import type { PgType } from '../../protocol/type.js';
import { cast, duck, quote, type Sql } from '../sql.js';
import { at, type Encoding, fromParts, NATIVE, partsOf, TEXT, UNBOUNDED, type Value } from '../value.js';
import type { Codec } from './codec.js';

/** One end of a range. `value` is NULL if the range has no such end. */
export interface Bound {
  readonly value: Sql;
  readonly isIncluded: Sql;
}

/** `isEmpty` is NULL for a NULL range. The bounds mean nothing unless it is false. */
export interface RangeParts {
  readonly isEmpty: Sql;
  readonly lower: Bound;
  readonly upper: Bound;
}

export function rangeParts({ sql, rest }: Value): RangeParts {
  const bound = (first: number): Bound => ({ value: at(rest, first), isIncluded: at(rest, first + 1) });
  return { isEmpty: sql, lower: bound(0), upper: bound(2) };
}

export function fromRangeParts(type: PgType, encoding: Encoding, { isEmpty, lower, upper }: RangeParts): Value {
  return fromParts(type, encoding, [isEmpty, lower.value, lower.isIncluded, upper.value, upper.isIncluded]);
}

const CONSTANT = /^([[(])"?([^",]*)"?,"?([^",]*)"?([\])])$/;
/** A bound that only the text encoding of a date or timestamp holds. */
const ODD_YEAR = String.raw`BC|\d{5}-`;

/** `element` is the codec of the bounds, whose values have one part. */
export function rangeCodec(element: Codec): Codec {
  const duckType = at(element.partTypes(NATIVE), 0);
  const missing = cast(duck`NULL`, duckType);
  return {
    sample: 'empty',
    usual: () => NATIVE,
    profile: {
      sql: (text) =>
        duck`max(CASE WHEN regexp_matches(${text}, ${quote(ODD_YEAR)}) THEN 'odd' WHEN contains(${text}, 'infinity') THEN 'infinite' END)`,
      choose: (found) => (found === null ? NATIVE : found === 'infinite' ? UNBOUNDED : TEXT),
    },
    partTypes: () => ['BOOLEAN', duckType, 'BOOLEAN', duckType, 'BOOLEAN'],
    decode(text, encoding): readonly Sql[] {
      const bounds = duck`replace(nullif(${text}, 'empty')[2:-2], '"', '')`;
      const bound = (place: number): Sql =>
        at(element.decode(duck`nullif(split_part(${bounds}, ',', ${place}), '')`, encoding), 0);
      return [duck`(${text} = 'empty')`, bound(1), duck`prefix(${text}, '[')`, bound(2), duck`suffix(${text}, ']')`];
    },
    literal(text, type): Value | undefined {
      const [, opening, from = '', to = '', closing] = CONSTANT.exec(text) ?? [];
      const [lower, upper] = [from, to].map((each) =>
        each === '' ? fromParts(type, NATIVE, [missing]) : element.literal(each, type),
      );
      if (!lower || !upper) return undefined;
      return fromRangeParts(type, lower.encoding.kind === 'native' ? upper.encoding : lower.encoding, {
        isEmpty: duck`${text === 'empty'}`,
        lower: { value: lower.sql, isIncluded: duck`${opening === '['}` },
        upper: { value: upper.sql, isIncluded: duck`${closing === ']'}` },
      });
    },
    print(range): Sql {
      const { isEmpty, lower, upper } = rangeParts(range);
      const text = ({ value }: Bound): Sql =>
        duck`coalesce('"' || ${element.print(fromParts(range.type, range.encoding, [value]))} || '"', '')`;
      const [opening, closing] = [duck`if(${lower.isIncluded}, '[', '(')`, duck`if(${upper.isIncluded}, ']', ')')`];
      return duck`CASE WHEN ${isEmpty} THEN 'empty'
        WHEN NOT ${isEmpty} THEN ${opening} || ${text(lower)} || ',' || ${text(upper)} || ${closing} END`;
    },
    widen: { common: () => UNBOUNDED, convert: partsOf },
    key: () => undefined,
  };
}
