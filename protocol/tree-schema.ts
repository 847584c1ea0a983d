// Validates the query tree that the shim sends. tree.ts has its types, and says what each field means.
import { z } from 'zod';
import type { Expr, FrameBound, From, Query, Range, SetTree, Window } from './tree.js';
import { collation, oid, pgType } from './type.js';

const position = z.int().nonnegative();
const positions = z.array(position);
const expr: z.ZodType<Expr> = z.lazy(() => anyExpr);
const args = z.array(expr);
const typed = { id: position, type: pgType };
const applied = { ...typed, signature: z.string(), args, collation: collation.optional() };
const direction = { descending: z.boolean(), nullsFirst: z.boolean() };
const sortTargets = z.array(z.object({ ...direction, target: position }));

export const query: z.ZodType<Query> = z.lazy(() => anyQuery);

const anyExpr = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('column'), ...typed, levelsUp: position, range: position, column: z.int() }),
  z.object({ kind: z.literal('parameter'), ...typed, value: z.string().nullable().optional() }),
  z.object({ kind: z.literal('call'), ...applied }),
  z.object({ kind: z.literal(['any', 'all', 'distinct', 'nullif']), ...applied }),
  z.object({ kind: z.literal(['and', 'or', 'coalesce']), ...typed, args }),
  z.object({
    kind: z.literal('case'),
    ...typed,
    branches: z.array(z.object({ when: expr, result: expr })),
    otherwise: expr,
  }),
  z.object({
    kind: z.literal('aggregate'),
    ...applied,
    distinct: z.boolean(),
    noLookup: z.literal(true).optional(),
    order: z.array(z.object({ ...direction, expr })),
    filter: expr.optional(),
  }),
  z.object({ kind: z.literal('grouping'), ...typed, args }),
  z.object({ kind: z.literal('window'), ...applied, window: position, filter: expr.optional() }),
  z.object({
    kind: z.literal('sublink'),
    ...typed,
    form: z.enum(['exists', 'scalar', 'array', 'any', 'all']),
    query,
    test: expr.optional(),
  }),
  z.object({ kind: z.literal('sublinkColumn'), ...typed, column: position }),
  z.object({ kind: z.literal('unsupported'), ...typed, what: z.string(), args }),
]);

const range: z.ZodType<Range> = z.discriminatedUnion('kind', [
  z.object({
    kind: z.literal('table'),
    id: position,
    oid,
    name: z.string(),
    inherit: z.boolean(),
    source: z.enum(['mirror', 'small', 'none']),
    policies: args,
  }),
  z.object({
    kind: z.literal('function'),
    id: position,
    call: expr,
    columns: z.array(z.object({ name: z.string(), type: pgType })),
    ordinality: z.boolean(),
  }),
  z.object({ kind: z.literal('subquery'), barrier: z.boolean(), query }),
  z.object({ kind: z.literal('cte'), name: z.string(), levelsUp: position }),
  z.object({ kind: z.literal('values'), rows: z.array(args) }),
  z.object({ kind: z.literal('unused') }),
  z.object({ kind: z.literal('unsupported'), what: z.string() }),
]);

const rangeRef = z.object({ kind: z.literal('range'), range: position });

const from: z.ZodType<From> = z.discriminatedUnion('kind', [
  rangeRef,
  z.object({
    kind: z.literal('join'),
    type: z.enum(['inner', 'left', 'right', 'full']),
    left: z.lazy(() => from),
    right: z.lazy(() => from),
    on: expr.optional(),
  }),
]);

const setTree: z.ZodType<SetTree> = z.discriminatedUnion('kind', [
  rangeRef,
  z.object({
    kind: z.literal(['union', 'intersect', 'except']),
    all: z.boolean(),
    left: z.lazy(() => setTree),
    right: z.lazy(() => setTree),
    types: z.array(pgType),
  }),
]);

const frameBound: z.ZodType<FrameBound> = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal(['unbounded', 'current']) }),
  z.object({ kind: z.literal(['preceding', 'following']), offset: expr }),
]);

const window: z.ZodType<Window> = z.object({
  partition: positions,
  order: sortTargets,
  mode: z.enum(['rows', 'range', 'groups']),
  start: frameBound,
  end: frameBound,
  exclude: z.enum(['none', 'current', 'group', 'ties']),
});

const anyQuery = z.object({
  id: position,
  unsupported: z.string().optional(),
  ctes: z.array(z.object({ name: z.string(), query, recursive: z.literal(true).optional() })),
  ranges: z.array(range),
  from: z.array(from),
  where: expr.optional(),
  setOperation: setTree.optional(),
  targets: z.array(z.object({ expr, junk: z.boolean() })),
  grouping: z.object({ keys: positions, sets: z.array(positions).optional() }).optional(),
  having: expr.optional(),
  windows: z.array(window),
  distinct: z.object({ on: z.boolean(), keys: positions }).optional(),
  sort: sortTargets,
  limit: expr.optional(),
  offset: expr.optional(),
  withTies: z.boolean(),
});
