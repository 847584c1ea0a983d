// What the date and time kernels share: counting in microseconds, the range of years, and infinity.
import { allNative, type CallSite, type ScalarKernel } from '../../kernel.js';
import { cast, duck, joinSql, raiseIf, type Sql } from '../../sql.js';
import { nativeType } from '../../storage.js';
import { fromParts, native, type Value } from '../../value.js';

export function microsOf(sql: Sql): Sql {
  return duck`epoch_us(${sql})`;
}

/** A TIMESTAMP so many microseconds later. */
export function shifted(sql: Sql, micros: Sql): Sql {
  return duck`make_timestamp(add(${microsOf(sql)}, ${micros}))`;
}

/** The remainder of a division that rounds down. */
export function floorMod(sql: Sql, divisor: number | bigint): Sql {
  return duck`((${sql} % ${divisor} + ${divisor}) % ${divisor})`;
}

/** The same date or time, but it raises outside the years that the native encoding can hold. */
export function inRange(site: CallSite, sql: Sql): Sql {
  const shared = site.share(sql);
  return raiseIf(duck`${shared} < DATE '0001-01-01' OR ${shared} >= DATE '200000-01-01'`, shared);
}

/** Gives the SQL of a result in the native encoding, or undefined to refuse. */
export type NativeResult = (site: CallSite, ...args: Value[]) => Sql | undefined;

/** A kernel that refuses arguments in any encoding but the native one, and so never meets an infinity. */
export function finite(toSql: NativeResult): ScalarKernel {
  return (site, ...args) => {
    const sql = allNative(args) ? toSql(site, ...args) : undefined;
    return sql === undefined ? undefined : native(site.type, sql);
  };
}

/**
 * Extends a strict kernel to an argument at `position` that may be infinite. An infinite argument is also the result.
 */
export function keepingInfinity(position: number, kernel: ScalarKernel): ScalarKernel {
  return (site, ...args) => {
    const subject = args[position];
    if (subject?.encoding.kind !== 'unbounded') return kernel(site, ...args);
    const sql = site.share(subject.sql);
    const result = kernel(site, ...args.with(position, native(subject.type, duck`if(isfinite(${sql}), ${sql}, NULL)`)));
    const given = args.filter((arg) => arg !== subject).map((arg) => duck` AND ${arg.sql} IS NOT NULL`);
    const infinite = duck`WHEN isinf(${sql})${joinSql(given, '')} THEN ${cast(sql, nativeType(site.type))}`;
    return result && fromParts(site.type, subject.encoding, [duck`CASE ${infinite} ELSE ${result.sql} END`]);
  };
}
