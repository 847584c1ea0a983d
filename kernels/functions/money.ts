// Kernels for money. Casts to and from it depend on the session's currency, so they have none and go by lookup.
import { type AggregateKernel, comparisons, entriesFor, type Family } from '../kernel.js';
import { cast, duck, raiseIf } from '../sql.js';
import { native } from '../value.js';
import { add, divide, INTEGERS, multiply, subtract } from './integer.js';

/** PostgreSQL raises if a running total overflows, which depends on the order of the rows. This raises if one could. */
const sum: AggregateKernel = (site, { sql }) => {
  const mayOverflow = duck`${site.state('sum', duck`abs(${sql})`)} >= ${2n ** 63n}`;
  return native(site.type, raiseIf(mayOverflow, cast(site.state('sum', sql), 'BIGINT')));
};

export const money: Family = {
  scalars: {
    'cash_pl(money,money)': add,
    'cash_mi(money,money)': subtract,
    ...entriesFor(INTEGERS, (type) => ({
      [`cash_mul_${type}(money,${type})`]: multiply,
      [`${type}_mul_cash(${type},money)`]: multiply,
      [`cash_div_${type}(money,${type})`]: divide,
    })),
  },
  comparisons: comparisons('cash_*(money,money)'),
  aggregates: { 'sum(money)': sum },
};
