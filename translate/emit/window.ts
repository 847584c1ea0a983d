import { Decline } from '../../kernels/decline.js';
import { isWholeOffset, rulerFor } from '../../kernels/frame.js';
import { at, type Value } from '../../kernels/value.js';
import type { Bound, WindowMeasure, WindowPlan } from '../plan.js';
import { orderBy } from './from-clause.js';
import { keyOrRank } from './lookup.js';
import { applyMeasure, directionOf } from './measure.js';
import type { Scope } from './scope.js';

type Over = WindowMeasure['over'];
type OffsetBound = Extract<Bound, { offset: unknown }>;

const EXCLUSIONS: Readonly<Record<Over['exclude'], string>> = {
  none: '',
  current: 'EXCLUDE CURRENT ROW',
  group: 'EXCLUDE GROUP',
  ties: 'EXCLUDE TIES',
};

function boundSql(
  bound: Bound,
  side: 'PRECEDING' | 'FOLLOWING',
  spell: (bound: OffsetBound) => string | undefined,
): string {
  if (!('offset' in bound)) return bound.kind === 'current' ? 'CURRENT ROW' : `UNBOUNDED ${side}`;
  const distance = spell(bound);
  if (distance === undefined) throw new Decline('unsupported', "sift cannot apply this window frame's offset exactly");
  return `${distance} ${bound.kind}`;
}

/** The frame's order, and its two bounds. */
function frameSql(over: Over, scope: Scope): string {
  const { source, emitter } = scope;
  const offsetOf = (bound: OffsetBound): Value => emitter.scalar(bound.offset, scope);
  const offsets = [over.start, over.end].flatMap((bound) => ('offset' in bound ? [offsetOf(bound)] : []));
  const values = over.order.map((item) => emitter.scalar(item.expr, scope));
  const measures = over.mode === 'range' && offsets.length > 0;
  const ruler = measures ? rulerFor(emitter.session, at(values, 0), offsets) : undefined;
  const spell = (bound: OffsetBound): string | undefined => {
    const offset = offsetOf(bound);
    if (measures) return ruler?.distance(offset, (bound.kind === 'following') !== at(over.order, 0).descending);
    return isWholeOffset(offset) ? offset.sql : undefined;
  };
  const [start, end] = [boundSql(over.start, 'PRECEDING', spell), boundSql(over.end, 'FOLLOWING', spell)];
  const order = over.order.map((item, index) => ({
    name: source.name(ruler?.key ?? keyOrRank(scope, at(values, index), 'order')),
    direction: directionOf(item),
  }));
  return `${orderBy(order)} ${over.mode} BETWEEN ${start} AND ${end}`;
}

function overSql(over: Over, scope: Scope): string {
  const { source, emitter } = scope;
  if (over.order.length === 0 && source.order.length > 0) {
    throw new Decline('unsupported', 'a window without ORDER BY relies on the order of its subquery');
  }
  const partition = over.partition.map((expr) =>
    source.name(keyOrRank(scope, emitter.scalar(expr, scope), 'equality')),
  );
  const by = partition.length > 0 ? `PARTITION BY ${partition.join(', ')}` : '';
  return `OVER (${by} ${frameSql(over, scope)} ${EXCLUSIONS[over.exclude]})`;
}

export function applyWindows({ measures }: WindowPlan, scope: Scope): void {
  const { source, emitter } = scope;
  const names = new Map<string, string>();
  const finishers = measures.map((measure) => {
    const over = overSql(measure.over, scope);
    return applyMeasure(measure, scope, {
      followsInput: false,
      state(call): string {
        const sql = `${call} ${over}`;
        const name = names.get(sql) ?? emitter.namer.column();
        names.set(sql, name);
        return name;
      },
      distinctBy(): never {
        throw new RangeError('a window function cannot be DISTINCT');
      },
    });
  });
  // Calls with the same window must see tied rows in the same order. DuckDB sorts once for those in one select list.
  source.addTogether(new Map([...names].map(([sql, name]) => [name, sql])));
  source.fenced ||= measures.length > 0;
  for (const finish of finishers) finish(scope);
}
