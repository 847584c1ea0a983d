// Has PostgreSQL analyse the declarations in a mirror's options, each as the query that it would answer.
import pg from 'pg';
import { z } from 'zod';
import { Decline } from '../../kernels/decline.js';
import { chooseEncoding } from '../../kernels/storage.js';
import { at } from '../../kernels/value.js';
import { Zone } from '../../kernels/zone.js';
import type { OpenRelation } from '../../mirror/relation.js';
import type { Query } from '../../protocol/tree.js';
import { query as querySchema } from '../../protocol/tree-schema.js';
import type { PgType } from '../../protocol/type.js';
import {
  BadDeclaration,
  type Declaration,
  type DeclarationForm,
  type SelectList,
  type Span,
  type SqlPieces,
  splitDeclaration,
} from '../../sidecars/declaration.js';
import { type DeclaredQuery, declaredRecipe } from '../../sidecars/declared.js';
import type { RecipeShape } from '../../sidecars/factor.js';
import { declarationsOf, formOf } from '../../sidecars/kinds.js';
import type { Input, Recipe } from '../../sidecars/recipe.js';
import { isStatementError } from '../database/errors.js';
import { withGuardedSession } from '../database/guarded-session.js';
import type { SyncSession, SyncTarget } from '../database/session.js';
import type { Table } from '../database/tables.js';
import { pointAt, Refusal } from '../refusal.js';
import type { MirrorOptions } from './stored.js';

const analysed = z.object({ query: querySchema, constants: z.record(z.string(), z.string().nullable()) });

function textOf(pieces: SqlPieces): string {
  // The line break ends a comment.
  return pieces.map((piece) => (typeof piece === 'string' ? piece : `${piece.text}\n`)).join('');
}

/** `position` is PostgreSQL's: in characters, from 1. One in our own text is blamed on the span before it. */
function positionIn(pieces: SqlPieces, position: number | undefined): number {
  const offset = [...textOf(pieces)].slice(0, (position ?? 1) - 1).join('').length;
  const spans = pieces.flatMap((piece, index) =>
    typeof piece === 'string' ? [] : [{ ...piece, inside: offset - textOf(pieces.slice(0, index)).length }],
  );
  const span = spans.findLast(({ inside }) => inside >= 0);
  return span ? span.start + Math.min(span.inside, span.text.length) : (spans[0]?.start ?? 0);
}

/**
 * The leaf whose sidecars are being built. Before there is a mirror, only the names of the columns that it will lack
 * are known, and a recipe then serves only as a check.
 */
type MirroredColumns = OpenRelation | { readonly excluded: readonly string[] };

/** Turns the declarations of one leaf into recipes. */
export class DeclarationBinder {
  private readonly zones: Map<string | undefined, Zone | undefined> = new Map();

  private constructor(
    private readonly session: SyncSession,
    private readonly leaf: Table,
    /** The mirror's own name, by which items may qualify their columns. */
    private readonly alias: string,
    private readonly names: Readonly<Record<number, string>>,
    private readonly mirrored: MirroredColumns,
  ) {}

  /** The session is in a transaction. */
  static async open(
    session: SyncSession,
    mirror: Table,
    leaf: Table,
    mirrored: MirroredColumns,
  ): Promise<DeclarationBinder> {
    const alias = await session.value(
      z.string(),
      'SELECT quote_ident(relname) FROM pg_class WHERE oid = $1',
      mirror.oid,
    );
    const names = await session.value(
      z.record(z.string(), z.string()),
      'SELECT json_object_agg(attnum, attname) FROM pg_attribute WHERE attrelid = $1',
      leaf.oid,
    );
    return new DeclarationBinder(session, leaf, alias, names, mirrored);
  }

  /** Throws BadDeclaration. */
  async recipe(declaration: Declaration): Promise<Recipe> {
    const [form, list] = [formOf(declaration), splitDeclaration(declaration.text)];
    form.checkList?.(list);
    try {
      return await this.bind(form, list);
    } catch (error) {
      if (!(error instanceof Decline)) throw error;
      // Binding each item alone tells which is at fault.
      for (const item of list.items) {
        await this.bind(form, { ...list, items: [item] }).catch((cause: unknown) => {
          throw cause instanceof Decline ? new BadDeclaration(cause.reason.message, item.start) : cause;
        });
      }
      throw new BadDeclaration(error.reason.message, 0);
    }
  }

  private async bind(form: DeclarationForm, { items, from }: SelectList): Promise<Recipe> {
    const table = ` FROM ONLY ${this.leaf.name} AS ${this.alias}`;
    const analyse = (list: SqlPieces, after = ''): Promise<DeclaredQuery> =>
      this.analyse(['SELECT ', ...list, table, ...(from ? [', ', from] : []), after]);
    const keyPositions: number[] = [];
    for (const [index, item] of items.entries()) {
      const { query } = await analyse([item]);
      checkItem(form, query, item, from);
      if (!query.grouping) keyPositions.push(index + 1);
    }
    const columns = 'rows' in this.mirrored ? this.mirrored.columns : [];
    return form.bind({
      items,
      list: items.flatMap((item, index) => (index === 0 ? [item] : [', ', item])),
      keyPositions,
      columns: columns.map((column) => ({ ...column, sql: `${this.alias}.${pg.escapeIdentifier(column.name)}` })),
      analyse,
      recipeOf: (shape, query) => this.recipeOf(shape, query),
    });
  }

  private async analyse(pieces: SqlPieces): Promise<DeclaredQuery> {
    const sql = 'SELECT sift.declared_tree($1::oid, $2)';
    await this.session.run('SAVEPOINT declaration');
    try {
      const declared = await this.session.value(analysed, sql, this.leaf.oid, textOf(pieces));
      await this.session.run('RELEASE declaration');
      return declared;
    } catch (error) {
      if (!isStatementError(error)) throw error;
      await this.session.run('ROLLBACK TO declaration; RELEASE declaration');
      throw new BadDeclaration(error.message, positionIn(pieces, Number(error.internalPosition) || undefined));
    }
  }

  private input(attnum: number, type: PgType): Input {
    const name = this.names[attnum] ?? '';
    if ('excluded' in this.mirrored) {
      if (this.mirrored.excluded.includes(name)) throw new Decline('mirror-column', `${name} is in --exclude-columns`);
      return { name, type, encoding: chooseEncoding(type, null) };
    }
    const value = this.mirrored.rows.values[this.mirrored.columns.findIndex((column) => column.name === name)];
    if (!value) throw new Decline('mirror-column', `the mirror does not hold the column "${name}"`);
    return { name, type: value.type, encoding: value.encoding };
  }

  /** Throws Decline. */
  private async recipeOf(shape: RecipeShape, declared: DeclaredQuery): Promise<Recipe> {
    for (;;) {
      const unknown = new Set<string | undefined>();
      const zone = (name?: string): Zone | undefined => {
        if (!this.zones.has(name)) unknown.add(name);
        return this.zones.get(name);
      };
      const recipe = declaredRecipe(shape, declared, { zone, input: (attnum, type) => this.input(attnum, type) });
      if (unknown.size === 0) {
        if (recipe) return recipe;
        throw new Decline('no-kernel', 'a sidecar cannot hold this; it needs the single rows, or PostgreSQL');
      }
      for (const name of unknown) {
        this.zones.set(name, Zone.parse(await this.session.value(z.string(), 'SELECT sift.zone_offsets($1)', name)));
      }
    }
  }
}

/** `query` selects the item alone. */
function checkItem(form: DeclarationForm, query: Query, item: Span, from: Span | undefined): void {
  const refuse = (message: string, { start }: Span = item): never => {
    throw new BadDeclaration(message, start);
  };
  const { where, having, limit, offset, setOperation, sort, grouping, targets } = query;
  if (where || having || limit || offset || setOperation || sort.length > 0 || grouping?.keys.length) {
    refuse('FROM takes only functions, and no further clause', from);
  }
  if (query.windows.length > 0) refuse('a sidecar cannot hold a window function');
  const fault = form.itemFault(query);
  if (fault) refuse(fault);
  if (at(targets, 0).expr.kind === 'parameter') refuse('this reads no column');
}

/** Throws a Refusal that points at the first fault. */
export async function checkDeclarations(
  target: SyncTarget,
  table: Table,
  options: MirrorOptions,
  signal?: AbortSignal,
): Promise<void> {
  const declarations = declarationsOf(options);
  if (declarations.length === 0) return;
  const excluded = options.layout?.excluded?.map(({ name }) => name) ?? [];
  await withGuardedSession(target, { relations: [table.oid] }, signal, async (session) => {
    await session.run('BEGIN READ ONLY');
    const binder = await DeclarationBinder.open(session, table, table, { excluded });
    for (const declaration of declarations) {
      await binder.recipe(declaration).catch((error: unknown) => {
        if (!(error instanceof BadDeclaration)) throw error;
        throw new Refusal(
          pointAt(declaration.option, declaration.text, error.message, error.position),
          `Nothing has been changed. For example: ${formOf(declaration).example}`,
        );
      });
    }
  });
}
