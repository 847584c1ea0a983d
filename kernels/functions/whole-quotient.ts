// Rounds a quotient of numerics to a whole number, as in `floor(total / 100)`, without working out its decimals. Doubles
// decide that, unless the quotient is close to a whole number. It is then nearly always equal to it.
import { ROUNDING } from '../estimate.js';
import type { ScalarKernel } from '../kernel.js';
import { cast, duck, raiseIf } from '../sql.js';
import { isDecimal } from '../types/numeric.js';
import { aligned, wholeNumeric } from './numeric.js';

/** The error of a longer quotient may exceed a half. */
const MOST_DIGITS = 13;

/** The kernel takes the dividend and the divisor. */
export function wholeQuotient(rounding: 'floor' | 'ceil' | 'trunc'): ScalarKernel {
  return (site, dividend, divisor) => {
    const operands = isDecimal(dividend) && isDecimal(divisor) ? aligned(site, dividend, divisor) : undefined;
    if (!operands) return undefined;
    const [a, b] = [site.share(operands[0].sql), site.share(operands[1].sql)];
    const quotient = site.share(
      raiseIf(duck`${b} = 0 AND ${a} IS NOT NULL`, duck`(${cast(a, 'DOUBLE')} / ${cast(b, 'DOUBLE')})`),
    );
    const isClose = site.share(duck`(abs(${quotient} - round(${quotient})) <= abs(${quotient}) * ${ROUNDING})`);
    const whole = cast(duck`if(${isClose}, round(${quotient}), ${rounding}(${quotient}))`, 'BIGINT');
    const doubt = duck`CASE WHEN abs(${quotient}) >= 1e${MOST_DIGITS} THEN true WHEN ${isClose} THEN ${a} % ${b} <> 0 ELSE false END`;
    return site.exceptWhere(doubt, wholeNumeric(site, whole, MOST_DIGITS + 1));
  };
}
