// A DuckDB script that shows mirrors as views under their PostgreSQL names.
import { join } from 'node:path';
import { Decline } from '../kernels/decline.js';
import { display } from '../kernels/display.js';
import { distinctSql, duck, identifier, quote, type Sql, sqlName } from '../kernels/sql.js';
import { at } from '../kernels/value.js';
import type { Engine } from './engine.js';
import { catalogOf } from './layout.js';
import { type NamedColumn, openLeaf } from './leaf.js';
import type { Manifest } from './manifest.js';
import { relationOf } from './relation.js';
import { Workspace } from './workspace.js';

/** The catalog that holds the views. `sift` is the one name that no mirrored table's schema can have. */
const CATALOG = 'sift';
/** DuckDB has these already, or would take them for catalogs. */
const RESERVED_SCHEMAS = ['information_schema', 'memory', 'system', 'temp'];

export interface ViewSource {
  readonly schema: string;
  readonly table: string;
  readonly columns: readonly NamedColumn[];
  readonly manifests: readonly Manifest[];
}

export interface ViewScript {
  readonly sql: string;
  /** Messages for the user about names that had to change, and tables that were left out. */
  readonly notes: readonly string[];
}

function fold(name: string): string {
  return name.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
}

/** DuckDB ignores case even in quotes. Of names that clash, the lower-case one stays, and the others get a number. */
function distinctNames(names: readonly string[], reserved: readonly string[] = []): (name: string) => string {
  const wanted = new Set(names.map(fold));
  const taken = new Set(reserved);
  const given = new Map<string, string>();
  for (const name of [...new Set(names)].sort().reverse()) {
    let free = name;
    for (let number = 2; taken.has(fold(free)) || (free !== name && wanted.has(fold(free))); number++) {
      free = `${name}_${number}`;
    }
    taken.add(fold(free));
    given.set(name, free);
  }
  return (name) => given.get(name) ?? name;
}

/** Records each file that is attached through it, so that the script can attach the same files. */
class RecordingWorkspace extends Workspace {
  readonly catalogs: Map<string, string> = new Map();

  override async attach(file: string): Promise<string> {
    await super.attach(file);
    const catalog = catalogOf(file);
    this.catalogs.set(file, catalog);
    return catalog;
  }
}

/** Writes the script for `sift duck`. A table that cannot be shown is left out with a note. */
export async function viewScript(engine: Engine, sources: readonly ViewSource[]): Promise<ViewScript> {
  const recorder = new RecordingWorkspace(engine, await engine.connect());
  const notes = new Set<string>();
  const named = (kind: string, name: string, rename: (name: string) => string): Sql => {
    if (rename(name) !== name)
      notes.add(
        `${kind} ${identifier(name).text} is ${identifier(rename(name)).text} here, since DuckDB would confuse it with another`,
      );
    return identifier(rename(name));
  };
  const schemaName = distinctNames(
    sources.map(({ schema }) => schema),
    [...RESERVED_SCHEMAS, CATALOG],
  );
  const statements = [duck`CREATE SCHEMA IF NOT EXISTS ${CATALOG}.public`];

  for (const { schema, table, columns, manifests } of sources) {
    const tableName = distinctNames(sources.filter((each) => each.schema === schema).map((each) => each.table));
    const columnName = distinctNames(columns.map(({ name }) => name));
    try {
      const leaves = [];
      for (const manifest of manifests) leaves.push(await openLeaf(recorder, manifest, columns));
      const { from, values } = relationOf(columns, leaves).rows;
      const home = duck`${CATALOG}.${named('schema', schema, schemaName)}`;
      // The names are kept out of the select list, where they could hide a stored column.
      const names = columns.map(({ name }) => named(`in ${identifier(table).text}, column`, name, columnName));
      const items = columns.map((_, index) => display(at(values, index)));
      statements.push(duck`CREATE SCHEMA IF NOT EXISTS ${home}`);
      statements.push(
        duck`CREATE VIEW ${home}.${named('table', table, tableName)} (${names}) AS\nSELECT ${items}\nFROM ${from}`,
      );
    } catch (error) {
      if (!(error instanceof Decline)) throw error;
      notes.add(`${identifier(schema).text}.${identifier(table).text} is left out: ${error.message}`);
    }
  }
  await recorder.close();

  const attachments = [...recorder.catalogs].map(
    ([file, catalog]) => duck`ATTACH ${quote(join(engine.dataDir, file))} AS ${sqlName(catalog)} (READ_ONLY)`,
  );
  const all = [
    duck`ATTACH ':memory:' AS ${CATALOG}`,
    ...attachments,
    ...distinctSql(statements),
    duck`USE ${CATALOG}.public`,
    duck`SET TimeZone = 'UTC'`,
  ];
  return { sql: all.map((statement) => `${statement.text};\n`).join(''), notes: [...notes] };
}
