// Which rows and columns a mirror holds, and in what order: --where, --exclude-columns and --sort-by.
import { z } from 'zod';
import type { Manifest } from '../../mirror/manifest.js';
import { blamesText, type Session } from '../database/session.js';
import type { Table } from '../database/tables.js';
import type { LeafDescription } from '../refresh/leaf.js';
import { pointAt, Refusal } from '../refusal.js';
import type { OptionChanges } from './definition.js';
import type { Layout } from './stored.js';

/** As the user typed them. False removes an option, and one that is not mentioned stays. */
export interface LayoutChanges {
  readonly sortBy?: string | false;
  readonly where?: string | false;
  readonly excludeColumns?: string | false;
}

/** A layout as it applies to one leaf. */
export interface LeafLayout extends Pick<Manifest, 'order' | 'predicate'> {
  /** The predicate as SQL. */
  readonly condition?: string;
}

const attribute = z.object({ name: z.string(), number: z.int() });
type Attribute = z.infer<typeof attribute>;

/** A name and what follows it. Either direction lets a scan skip the same rows, so that is only tolerated. */
const ITEM = /(\s*)(?:"((?:[^"]|"")+)"|([^\s,"]+))?(?:\s+(?:asc|desc)\b)?\s*(,?)/giy;

function refusal(option: string, text: string, message: string, position: number): Refusal {
  return new Refusal(pointAt(option, text, message, position), 'Nothing has been changed.');
}

function attributesOf(session: Session, table: Table): Promise<Attribute[]> {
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

function treeOf(session: Session, table: Table, condition: string): Promise<string> {
  return session.value(z.string(), 'SELECT sift.predicate_tree($1::pg_catalog.oid, $2)', table.oid, condition);
}

/** Reads the condition under the user's search path, and gives it back in a form that depends on no setting. */
async function qualifiedCondition(session: Session, table: Table, text: string): Promise<string> {
  await session.run('RESET search_path');
  const tree = await treeOf(session, table, text)
    .catch((error: unknown) => {
      if (!blamesText(error)) throw error;
      const before = [...text].slice(0, Number(error.position ?? 1) - 1).join('');
      throw refusal('where', text, error.message, before.length);
    })
    .finally(() => session.run('SET search_path = pg_catalog, pg_temp'));
  return session.value(z.string(), 'SELECT sift.predicate_text($1::oid, $2)', table.oid, tree);
}

/** From what the user typed to the exact names that `sift.add()` takes. */
export async function layoutOptions(
  session: Session,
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

export async function leafLayout(
  session: Session,
  leaf: Table,
  { columns }: LeafDescription,
  { sortBy = [], where }: Partial<Layout> = {},
): Promise<LeafLayout> {
  const order = sortBy.flatMap((key) => columns.find(({ name }) => name === key.name)?.number ?? []);
  return {
    order: order.length > 0 ? order : undefined,
    predicate: where && (await treeOf(session, leaf, where.text)),
    condition: where?.text,
  };
}

export function hasLayout(manifest: Manifest, { order, predicate }: LeafLayout): boolean {
  return manifest.order?.join() === order?.join() && manifest.predicate === predicate;
}

/** What a file of all the described columns is sorted by. Empty for heap order. */
export function sortKeys({ order = [] }: LeafLayout, { columns }: LeafDescription): readonly string[] {
  return order.map((key) => `c${columns.findIndex(({ number }) => number === key)}`);
}
