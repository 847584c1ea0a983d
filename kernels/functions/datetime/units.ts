// Reads the unit that date_trunc and extract take as their first argument.
import type { Value } from '../../value.js';

/** Each unit, and the other spellings that PostgreSQL reads as it. Rarer ones are left to lookups. */
const SPELLINGS: Readonly<Record<string, string>> = {
  microsecond: 'microseconds us usec usecs',
  millisecond: 'milliseconds ms msec msecs',
  second: 'seconds s sec secs',
  minute: 'minutes m min mins',
  hour: 'hours h hr hrs',
  day: 'days d',
  week: 'weeks w',
  month: 'months mon mons',
  quarter: 'qtr',
  year: 'years y yr yrs',
  decade: 'decades',
  century: 'centuries',
  millennium: 'millennia',
};

const UNITS: ReadonlyMap<string, string> = new Map(
  Object.entries(SPELLINGS).flatMap(([unit, others]) => others.split(' ').map((other) => [other, unit] as const)),
);

/**
 * The entry of `table` for the unit that a constant argument names. Undefined if it has none, or the argument is no
 * constant.
 */
export function forUnit<T>(table: Readonly<Record<string, T>>, { constant }: Value): T | undefined {
  const name = constant?.replace(/[A-Z]/g, (letter) => letter.toLowerCase()) ?? '';
  const unit = UNITS.get(name) ?? name;
  return Object.hasOwn(table, unit) ? table[unit] : undefined;
}
