// Binds expressions: turns those of the query tree into the plan's scalars, in which each reference is a numbered
// column.
import { blaming } from '../../kernels/decline.js';
import { COMPARISONS } from '../../kernels/table.js';
import { at } from '../../kernels/value.js';
import { type ColumnRef, type Expr, type OperatorForm, type Sublink, SYSTEM_COLUMNS } from '../../protocol/tree.js';
import { type Column, columnScalar, type Scalar } from '../plan.js';
import { type BindScope, markCorrelated, scopeAbove, unsupported } from './scope.js';

/**
 * The plan's column for a reference. One that reaches into an outer query marks each level on the way as correlated.
 */
function resolve(ref: ColumnRef, scope: BindScope): Column {
  const owner = scopeAbove(scope, ref.levelsUp);
  markCorrelated(scope, ref.levelsUp);
  if (ref.column < 1 && !Object.values<number>(SYSTEM_COLUMNS).includes(ref.column))
    throw unsupported('system columns other than ctid and tableoid');
  const columns = owner.level.ranges.get(ref.range);
  if (!columns) throw unsupported('a reference to a later item of FROM');
  const column = columns(ref.column, ref.type);
  return owner.groups?.grouped(column) ?? column;
}

function bindSublink({ id, type, form, query, test }: Sublink, scope: BindScope): Scalar {
  const { plan, columns } = scope.level.binder.subquery(query, { ...scope, readsOneRow: form === 'exists' });
  return {
    kind: 'sublink',
    id,
    type,
    form,
    plan,
    columns: form === 'exists' ? [] : columns,
    test: test && bindExpr(test, { ...scope, sublinkRow: columns }),
  };
}

/** `x = ANY (ARRAY(SELECT …))` is `x = ANY (SELECT …)`, which DuckDB runs as a join. */
function bindQuantified(expr: OperatorForm, scope: BindScope): Scalar {
  const args = expr.args.map((arg) => bindExpr(arg, scope));
  const [subject, array] = [at(args, 0), at(args, 1)];
  const joins = array.kind === 'sublink' && array.form === 'array' && COMPARISONS.has(expr.signature);
  if (!joins || at(array.columns, 0).type.element) return { ...expr, args };
  const test = { ...expr, kind: 'call', args: [subject, columnScalar(at(array.columns, 0), array.id)] } as const;
  return { ...array, id: expr.id, type: expr.type, form: expr.kind === 'any' ? 'any' : 'all', test };
}

/** Throws Decline, with the expression at fault, for what the plan cannot express. */
export function bindExpr(expr: Expr, scope: BindScope): Scalar {
  return blaming(expr.id, () => bindNode(expr, scope));
}

function bindNode(expr: Expr, scope: BindScope): Scalar {
  const reference = (column: Column | undefined): Scalar => {
    if (!column) throw unsupported(`a misplaced ${expr.kind}`);
    return columnScalar(column, expr.id);
  };
  const bind = (operand: Expr): Scalar => bindExpr(operand, scope);
  const key = scope.groups?.key(expr);
  if (key) return reference(key);
  switch (expr.kind) {
    case 'parameter':
      return expr;
    case 'column':
      return reference(resolve(expr, scope));
    case 'aggregate':
    case 'grouping':
      return reference(scope.groups?.measure(expr));
    case 'window':
      return reference(scope.windows?.(expr));
    case 'sublinkColumn':
      return reference(at(scope.sublinkRow ?? [], expr.column - 1));
    case 'sublink':
      return bindSublink(expr, scope);
    case 'any':
    case 'all':
      return bindQuantified(expr, scope);
    case 'case': {
      const branches = expr.branches.map(({ when, result }) => ({ when: bind(when), result: bind(result) }));
      return { ...expr, branches, otherwise: bind(expr.otherwise) };
    }
    case 'unsupported':
      throw unsupported(expr.what);
    default:
      return { ...expr, args: expr.args.map(bind) };
  }
}

/** Where NULL counts as false, `(a, b) IN (SELECT …)` is an EXISTS, which DuckDB can run as a hash join. */
function asCondition(scalar: Scalar): Scalar {
  if (scalar.kind !== 'sublink' || scalar.form !== 'any' || scalar.test?.kind !== 'and') return scalar;
  const plan = { kind: 'filter', input: scalar.plan, conditions: scalar.test.args } as const;
  return { ...scalar, form: 'exists', plan, columns: [], test: undefined };
}

/** The conjuncts of a WHERE, ON or HAVING, each of which can then be applied by itself. */
export function bindConditions(expr: Expr | undefined, scope: BindScope): readonly Scalar[] {
  const conjuncts = (scalar: Scalar): readonly Scalar[] =>
    scalar.kind === 'and' ? scalar.args.flatMap(conjuncts) : [asCondition(scalar)];
  return expr ? conjuncts(bindExpr(expr, scope)) : [];
}
