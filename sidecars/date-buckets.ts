// A function that reads only the calendar date of a timestamp gives the same for the start of its day, and often of its
// month or year. So a rollup that has such a bucket as a key serves the function too.

import { DATE, STRING } from '../protocol/builtins.js';
import type { PgType } from '../protocol/type.js';
import type { AppliedScalar, Scalar } from '../translate/plan.js';

/** The node id of an expression that is not in the query, and which no lookup can therefore name. */
const NO_NODE = -1;

/** For each unit of date_trunc or field of extract, the buckets from which it can be computed. */
const DECIDED_BY: readonly (readonly [RegExp, readonly string[]])[] = [
  [/^(year|decade|century|millennium)s?$/i, ['year', 'quarter', 'month', 'day']],
  [/^quarter$/i, ['quarter', 'month', 'day']],
  [/^months?$/i, ['month', 'day']],
  [/^(weeks?|isoyear)$/i, ['week', 'day']],
  [/^(days?|dow|isodow|doy)$/i, ['day']],
];

export interface DateBucket {
  /** The timestamp operand, which the bucket can replace. */
  readonly instant: Scalar;
  readonly bucket: Scalar;
  /** The expression that replaces `instant`, given the one that reads the stored bucket. */
  standIn(bucket: Scalar): Scalar;
}

function literalOf(scalar: Scalar | undefined): string {
  return (scalar?.kind === 'parameter' && scalar.value) || '';
}

function unitsFor({ signature, args }: AppliedScalar): readonly string[] {
  if (signature.startsWith('date(')) return ['day'];
  if (signature.startsWith('to_char(')) {
    const format = literalOf(args[1]);
    if (!/^(YYYY|MM|Month|Mon|DD|[-/., ])+$/.test(format)) return [];
    return format.includes('DD') ? ['day'] : ['month', 'day'];
  }
  if (!/^(date_trunc|date_part|extract)\(/.test(signature) || args.length !== 2) return [];
  return DECIDED_BY.find(([fields]) => fields.test(literalOf(args[0])))?.[1] ?? [];
}

function call(name: string, type: PgType, ...args: readonly Scalar[]): Scalar {
  return { kind: 'call', id: NO_NODE, type, signature: `${name}(${args.map((arg) => arg.type.name)})`, args };
}

/** The buckets from which the scalar could be computed. */
export function bucketsFor(scalar: Scalar): readonly DateBucket[] {
  if (scalar.kind !== 'call') return [];
  const instant = scalar.args.find(({ type }) => /^timestamp(tz)?$/.test(type.name));
  const units = instant ? unitsFor(scalar) : [];
  if (!instant || units.length === 0) return [];
  const type = { oid: instant.type.oid, name: instant.type.name };
  const truncated = units.map((value): DateBucket => {
    const unit: Scalar = { kind: 'parameter', id: NO_NODE, type: STRING, value };
    return { instant, bucket: call('date_trunc', type, unit, instant), standIn: (start) => start };
  });
  return [...truncated, { instant, bucket: call('date', DATE, instant), standIn: (day) => call(type.name, type, day) }];
}
