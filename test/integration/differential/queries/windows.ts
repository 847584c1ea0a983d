// The window functions of one query level.
import type { Random } from '../random.js';
import type { Expressions, Scope } from './expressions.js';
import { FRAMES, MEASURES, RANKINGS, ROW_FRAMES, ROW_FUNCTIONS } from './forms.js';
import type { Type } from './schema.js';

/** They draw on a few keys, so that their partitions and orders are often equal, or one a part of another. */
export class Windows {
  private readonly scope: Scope;
  private readonly keys: readonly string[];

  constructor(
    private readonly random: Random,
    private readonly expressions: Expressions,
    outside: Scope,
    /** Expressions that tell all rows apart, if there are any. */
    private readonly unique: readonly string[] | undefined,
  ) {
    this.scope = { ...outside, nesting: 0 };
    this.keys = random.some(2, 4, () => expressions.term(this.scope).sql);
  }

  call(type: Type): string {
    const { random, expressions, scope, unique } = this;
    const keys = random.some(0, 2, () => random.pick(this.keys));
    const partition = keys.length > 0 ? `PARTITION BY ${keys.join(', ')} ` : '';
    const order = `ORDER BY ${random.some(1, 2, () => random.pick(this.keys) + expressions.direction()).join(', ')}`;
    if (unique && random.chance(0.4)) {
      const call = random.pick([
        expressions.fill(random.pick(ROW_FUNCTIONS), type, scope, 0),
        ...(type === 'int8' ? ['row_number()', 'row_number()'] : type === 'int4' ? ['ntile(3)'] : []),
      ]);
      return `${call} OVER (${partition}${[order, ...unique].join(', ')} ${random.pick(ROW_FRAMES)})`;
    }
    const rankings = RANKINGS[type];
    if (rankings && random.chance(0.5)) {
      const call = `${random.pick(rankings)} OVER (${partition}${random.chance(0.35) ? '' : order})`;
      // A sum of whole floats is exact in any order.
      return type === 'float8' ? `round(${call} * 100)` : call;
    }
    const frame = random.pick([
      order,
      `${order} ${random.pick(FRAMES)}`,
      `ORDER BY ${expressions.leaf('int4', scope)}${expressions.direction()} RANGE BETWEEN 1 PRECEDING AND 2 FOLLOWING`,
    ]);
    const forms = MEASURES[type].filter((form) => !/DISTINCT|ORDER/.test(form));
    if (forms.length === 0) return expressions.term(scope, type).sql;
    return `${expressions.measure(type, scope.terms, forms)} OVER (${partition}${random.chance(0.3) ? '' : frame})`;
  }
}
