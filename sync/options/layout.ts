// Reads --where, --exclude-columns and --sort-by as users type them. They name columns, so they are read against the
// table.
import { z } from 'zod';
import { isStatementError } from '../database/errors.js';
import type { SyncSession } from '../database/session.js';
import type { Table } from '../database/tables.js';
import { pointAt, Refusal } from '../refusal.js';
import type { OptionChanges } from './definition.js';

/** The flags as the user typed them. False removes an option, and one that is absent stays as it is. */
export interface LayoutChanges {
  readonly sortBy?: string | false;
  readonly where?: string | false;
  readonly excludeColumns?: string | false;
}

const attribute = z.object({ name: z.string(), number: z.int() });
type Attribute = z.infer<typeof attribute>;

/**
 * One item of a list of columns: a quoted or a bare name, perhaps ASC or DESC, and the comma after it. The direction is
 * accepted and ignored, since either lets a scan skip the same rows.
 */
const ITEM = /(\s*)(?:"((?:[^"]|"")+)"|([^\s,"]+))?(?:\s+(?:asc|desc)\b)?\s*(,?)/giy;

function refusal(option: string, text: string, message: string, position: number): Refusal {
  return new Refusal(pointAt(option, text, message, position), 'Nothing has been changed.');
}

function attributesOf(session: SyncSession, table: Table): Promise<Attribute[]> {
  return session.rows(
    attribute,
    'SELECT attname AS name, attnum AS number FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped',
    table.oid,
  );
}

/** Reads a name as SQL would. Failing that, letter case is forgiven, since shells strip quotes. */
function attributeNamed(attributes: readonly Attribute[], typed: string, quoted: boolean): Attribute | undefined {
  const exact = attributes.find(({ name }) => name === (quoted ? typed : typed.toLowerCase()));
  const similar = attributes.filter(({ name }) => name.toLowerCase() === typed.toLowerCase());
  if (!quoted && similar.length > 1) return similar.find(({ name }) => name === typed) ?? exact;
  return exact ?? (similar.length === 1 ? similar[0] : undefined);
}

function columnList(option: string, text: string, table: Table, attributes: readonly Attribute[]): Attribute[] {
  const columns: Attribute[] = [];
  for (const { 0: item, 1: blanks = '', 2: quoted, 3: bare, 4: separator, index } of text.matchAll(ITEM)) {
    const [typed, start] = [quoted?.replaceAll('""', '"') ?? bare, index + blanks.length];
    if (typed === undefined) throw refusal(option, text, "a column's name is expected", start);
    const column = attributeNamed(attributes, typed, quoted !== undefined);
    if (!column) throw refusal(option, text, `${table.name} has no column named ${typed}`, start);
    if (columns.includes(column)) throw refusal(option, text, `${typed} is in the list twice`, start);
    const end = index + item.length;
    if (separator === '' && end < text.length) throw refusal(option, text, 'a comma is expected', end);
    columns.push(column);
    if (separator === '') break;
  }
  return columns;
}

/** Has PostgreSQL parse and check a condition on the table. Gives its expression tree, in PostgreSQL's text form. */
export function conditionTree(session: SyncSession, table: Table, condition: string): Promise<string> {
  return session.value(z.string(), 'SELECT sift.predicate_tree($1::pg_catalog.oid, $2)', table.oid, condition);
}

/** Reads the condition under the user's search path, and gives it back in a form that depends on no setting. */
async function qualifiedCondition(session: SyncSession, table: Table, text: string): Promise<string> {
  await session.run('RESET search_path');
  const tree = await conditionTree(session, table, text)
    .catch((error: unknown) => {
      if (!isStatementError(error)) throw error;
      const before = [...text].slice(0, Number(error.position ?? 1) - 1).join('');
      throw refusal('where', text, error.message, before.length);
    })
    .finally(() => session.run('SET search_path = pg_catalog, pg_temp'));
  return session.value(z.string(), 'SELECT sift.predicate_text($1::oid, $2)', table.oid, tree);
}

/**
 * Turns what the user typed into the options that `sift.add()` takes. Throws a Refusal that points at the first fault.
 */
export async function layoutOptions(
  session: SyncSession,
  table: Table,
  { sortBy, where, excludeColumns }: LayoutChanges = {},
): Promise<OptionChanges> {
  const attributes = await attributesOf(session, table);
  const names = (option: string, text: string | false | undefined): string[] | null | undefined => {
    if (typeof text !== 'string') return text === false ? null : undefined;
    return columnList(option, text, table, attributes).map(({ name }) => name);
  };
  return {
    sortBy: names('sort-by', sortBy),
    excludeColumns: names('exclude-columns', excludeColumns),
    where:
      typeof where === 'string' ? await qualifiedCondition(session, table, where) : where === false ? null : undefined,
  };
}
