// Which rows and columns a mirror holds, and in what order: --where, --exclude-columns and --sort-by.
//
// A layout names each column twice. Its number follows a rename, and its name survives a dump and restore.
import { z } from 'zod';
import type { Manifest } from '../mirror/manifest.js';
import type { Layout, LayoutColumn } from './definition.js';
import type { LeafDescription } from './leaf.js';
import { pointAt, Refusal } from './refusal.js';
import { blamesText, databaseIdentity, type Session } from './session.js';
import type { Table } from './tables.js';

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

/** The text depends on no setting: its names are qualified, and its times have their zones. */
async function whereOf(session: Session, table: Table, tree: string): Promise<Layout['where']> {
  const text = await session.value(z.string(), 'SELECT sift.predicate_text($1::oid, $2)', table.oid, tree);
  return { text, tree: await treeOf(session, table, text) };
}

async function typedWhere(session: Session, table: Table, text: string): Promise<Layout['where']> {
  await session.run('RESET search_path');
  const tree = await treeOf(session, table, text)
    .catch((error: unknown) => {
      if (!blamesText(error)) throw error;
      const before = [...text].slice(0, Number(error.position ?? 1) - 1).join('');
      throw refusal('where', text, error.message, before.length);
    })
    .finally(() => session.run('SET search_path = pg_catalog, pg_temp'));
  return whereOf(session, table, tree);
}

async function followedWhere(
  session: Session,
  table: Table,
  { text, tree }: NonNullable<Layout['where']>,
  isBound: boolean,
): Promise<Layout['where']> {
  try {
    return await whereOf(session, table, isBound ? tree : await treeOf(session, table, text));
  } catch (error) {
    if (!blamesText(error)) throw error;
    // A namesake may have taken the place of a column or a type that was dropped.
    if (isBound) return followedWhere(session, table, { text, tree }, false);
    throw new Refusal(
      `the --where of ${table.name}, ${text}, no longer fits the table: ${error.message}`,
      `Run \`sift add ${table.name}\` with another --where, or with --no-where.`,
    );
  }
}

/** An excluded name stays excluded when its column is dropped, and passes to a namesake. */
function followedExclusions(
  table: Table,
  excluded: readonly LayoutColumn[],
  attributes: readonly Attribute[],
  isBound: boolean,
): LayoutColumn[] {
  const followed = excluded.flatMap(({ name, number }): LayoutColumn[] => {
    const found = attributes.filter((each) => each.name === name || (isBound && each.number === number));
    if (found.length > 0) return found;
    if (isBound || number === undefined) return [{ name }];
    throw new Refusal(
      `${table.name} was restored without its excluded column ${name}, which may have been renamed`,
      `Run \`sift add ${table.name}\` with --exclude-columns again, or with --no-exclude-columns.`,
    );
  });
  return [...new Map(followed.map((column) => [column.name, column])).values()];
}

function checkExclusions({ sortBy = [], where, excluded = [] }: Layout): void {
  for (const { name, number } of excluded) {
    const sorts = sortBy.some((key) => key.name === name);
    if (sorts || where?.tree.includes(`:varattno ${number} `)) {
      throw new Refusal(
        `${name} is in --exclude-columns, so --${sorts ? 'sort-by' : 'where'} cannot use it`,
        'Nothing has been changed.',
      );
    }
  }
}

/** The earlier layout with the changes, in terms of the table as it is now. Undefined for the plain one. */
export async function bindLayout(
  session: Session,
  table: Table,
  earlier: Layout | undefined,
  changes: LayoutChanges = {},
): Promise<Layout | undefined> {
  const isChanged = [changes.sortBy, changes.where, changes.excludeColumns].some((text) => typeof text === 'string');
  if (!earlier && !isChanged) return undefined;
  const attributes = await attributesOf(session, table);
  const boundTo = `${await databaseIdentity(session)}/${table.oid}`;
  const isBound = earlier?.boundTo === boundTo;
  const list = <T>(
    option: string,
    text: string | false | undefined,
    kept: () => T[] | undefined,
  ): (T | Attribute)[] | undefined => {
    const columns = text === undefined ? kept() : text === false ? [] : columnList(option, text, table, attributes);
    return columns?.length ? columns : undefined;
  };

  const sortBy = list('sort-by', changes.sortBy, () =>
    earlier?.sortBy?.flatMap(
      ({ name, number }) =>
        attributes.find((each) => isBound && each.number === number) ??
        attributes.find((each) => each.name === name) ??
        [],
    ),
  );
  const excluded = list('exclude-columns', changes.excludeColumns, () =>
    followedExclusions(table, earlier?.excluded ?? [], attributes, isBound),
  );
  let where: Layout['where'];
  if (typeof changes.where === 'string') where = await typedWhere(session, table, changes.where);
  else if (changes.where === undefined && earlier?.where) {
    where = await followedWhere(session, table, earlier.where, isBound);
  }

  const layout = { boundTo, sortBy, where, excluded };
  if (isChanged) checkExclusions(layout);
  return sortBy || where || excluded ? layout : undefined;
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
