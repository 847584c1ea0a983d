import { Decline } from '../../kernels/decline.js';
import type { Value } from '../../kernels/value.js';
import type { Bound, WindowMeasure, WindowPlan } from '../plan.js';
import { keyOrRank } from './lookup.js';
import { applyMeasure, directionOf } from './measure.js';
import type { Scope } from './scope.js';
import { orderBy } from './source.js';

type Over = WindowMeasure['over'];

const EXCLUSIONS: Readonly<Record<Over['exclude'], string>> = {
  none: '',
  current: 'EXCLUDE CURRENT ROW',
  group: 'EXCLUDE GROUP',
  ties: 'EXCLUDE TIES',
};

function isWhole({ type, encoding }: Value): boolean {
  return encoding.kind === 'native' && /^int[248]$/.test(type.name);
}

function boundSql(bound: Bound, side: 'PRECEDING' | 'FOLLOWING', over: Over, scope: Scope): string {
  if (!('offset' in bound)) return bound.kind === 'current' ? 'CURRENT ROW' : `UNBOUNDED ${side}`;
  const offset = scope.emitter.scalar(bound.offset, scope);
  // A negative or NULL offset is PostgreSQL's to refuse.
  if (!isWhole(offset) || !(Number(offset.constant ?? -1) >= 0)) {
    throw new Decline('unsupported', "a window frame's offset must be a whole number that is not negative");
  }
  return `${over.mode === 'range' ? `${offset.sql}::HUGEINT` : offset.sql} ${bound.kind}`;
}

function overSql(over: Over, scope: Scope): string {
  const { source, emitter } = scope;
  if (over.order.length === 0 && source.order.length > 0) {
    throw new Decline('unsupported', 'a window without ORDER BY relies on the order of its subquery');
  }
  const partition = over.partition.map((expr) =>
    source.name(keyOrRank(scope, emitter.scalar(expr, scope), 'equality')),
  );
  const measures = over.mode === 'range' && ('offset' in over.start || 'offset' in over.end);
  const order = over.order.map((item) => {
    const value = emitter.scalar(item.expr, scope);
    if (measures && !isWhole(value))
      throw new Decline('unsupported', 'sift runs RANGE with an offset over integers only');
    const key = measures ? `${value.sql}::HUGEINT` : keyOrRank(scope, value, 'order');
    return { name: source.name(key), direction: directionOf(item) };
  });
  const [start, end] = [boundSql(over.start, 'PRECEDING', over, scope), boundSql(over.end, 'FOLLOWING', over, scope)];
  const by = partition.length > 0 ? `PARTITION BY ${partition.join(', ')}` : '';
  return `OVER (${by} ${orderBy(order)} ${over.mode} BETWEEN ${start} AND ${end} ${EXCLUSIONS[over.exclude]})`;
}

export function applyWindows({ measures }: WindowPlan, scope: Scope): void {
  const { source } = scope;
  const finishers = measures.map((measure) => {
    const over = overSql(measure.over, scope);
    return applyMeasure(measure, scope, {
      followsInput: false,
      state: (call) => source.add(`${call} ${over}`),
      firstOf(): never {
        throw new RangeError('a window function cannot be DISTINCT');
      },
    });
  });
  source.fenced ||= measures.length > 0;
  for (const finish of finishers) finish(scope);
}
