// PostgreSQL rounds a quotient to a scale that it picks for each pair of operands, so that at least 16 digits
// are significant. It estimates the quotient's size from the operands' leading digits in base 10000.
import type { Site } from '../kernel.js';
import { cast, raiseIf } from '../sql.js';
import { type DecimalValue, decimal, displayScale, MAX_PRECISION } from '../types/numeric.js';
import { fromParts, type Value } from '../value.js';

/** Holds every quotient from 1e-8 to 1e14. */
export const QUOTIENT_SCALE = 24;

const POWERS_OF_TEN = `[${Array.from({ length: MAX_PRECISION + 1 }, (_, n) => 10n ** BigInt(n)).join(',')}]`;

/** NULL past 128 bits. */
function powerOfTen(exponent: string): string {
  return `list_extract(CAST('${POWERS_OF_TEN}' AS HUGEINT[]), ${exponent} + 1)`;
}

interface Operand {
  readonly sql: string;
  /** The absolute value times ten to its scale. */
  readonly units: string;
  /** The position of the leading base-10000 digit, times 10000, plus that digit. */
  readonly magnitude: string;
}

function operand(site: Site, value: DecimalValue): Operand {
  const sql = site.share(value.sql);
  const digits = site.share(`ltrim(replace(${cast(sql, 'VARCHAR')}, '.', ''), '-0')`);
  const exponent = `(strlen(${digits}) - ${value.encoding.scale + 1})`;
  const lead = cast(`rpad(${digits}, ${cast(`(${exponent} & 3) + 1`, 'INTEGER')}, '0')`, 'INTEGER');
  return {
    sql,
    units: cast(`'0' || ${digits}`, 'HUGEINT'),
    magnitude: `CASE WHEN ${digits} = '' THEN 0 ELSE (${exponent} >> 2) * 10000 + ${lead} END`,
  };
}

export function divideDecimals(site: Site, dividend: DecimalValue, divisor: DecimalValue): Value | undefined {
  if (site.arithmetic === 'unlimited') return undefined;
  const scales = [dividend, divisor].flatMap(({ encoding }) => [encoding.scale, encoding.display]);
  const scale = Math.max(QUOTIENT_SCALE, ...scales.filter((each) => each !== 'varying'));
  if (scale >= MAX_PRECISION) return undefined;
  const [a, b] = [operand(site, dividend), operand(site, divisor)];
  const weight = cast(`floor((${a.magnitude} - ${b.magnitude} - 1) / 10000)`, 'INTEGER');
  const display = site.share(`greatest(16 - 4 * ${weight}, ${displayScale(dividend)}, ${displayScale(divisor)})`);

  const shift = `${display} + ${divisor.encoding.scale - dividend.encoding.scale}`;
  const top = `${a.units} * ${powerOfTen(`greatest(${shift}, 0)`)}`;
  const bottom = site.share(`(${b.units} * ${powerOfTen(`greatest(-(${shift}), 0)`)})`);
  const units = `(${top} + (${bottom} >> 1)) // ${bottom} * ${powerOfTen(`${scale} - ${display}`)}`;
  const signed = cast(`${units} * sign(${a.sql}) * sign(${b.sql})`, 'DECIMAL(38,0)');
  const quotient = `${signed} * ${cast(`'1e-${scale}'`, `DECIMAL(38,${scale})`)}`;

  const unfit = `${a.sql} <> 0 AND (${display} > ${scale} OR abs(${shift}) > ${MAX_PRECISION})`;
  const checked = raiseIf(`${b.sql} = 0 OR (${unfit})`, `CASE WHEN ${a.sql} = 0 THEN 0 ELSE ${quotient} END`);
  const sql = `CASE WHEN ${a.sql} IS NOT NULL AND ${b.sql} IS NOT NULL THEN ${checked} END`;
  return fromParts(site.type, decimal(MAX_PRECISION, scale, 'varying'), [sql, display]);
}
