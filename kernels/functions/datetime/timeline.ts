// What the date and time kernels share: counting in microseconds, the range of years, and infinity.
import { allNative, type ScalarKernel, type Site } from '../../kernel.js';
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

/** Keeps the result of arithmetic to the years that the native encoding promises. */
export function inRange(site: Site, sql: Sql): Sql {
  const shared = site.share(sql);
  return raiseIf(duck`${shared} < DATE '0001-01-01' OR ${shared} >= DATE '200000-01-01'`, shared);
}

/** Gives the SQL of a native result, or refuses. */
export type Spelling = (site: Site, ...args: Value[]) => Sql | undefined;

/** A kernel for native arguments only, so no infinities. */
export function finite(spell: Spelling): ScalarKernel {
  return (site, ...args) => {
    const sql = allNative(args) ? spell(site, ...args) : undefined;
    return sql === undefined ? undefined : native(site.type, sql);
  };
}

/** Extends a strict kernel to an infinite argument at `position`, which is then also the result. */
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
