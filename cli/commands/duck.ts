// `sift duck`: a small DuckDB shell in which each mirror is a view.
import { createInterface } from 'node:readline';
import {
  type DuckDBConnection,
  DuckDBInstance,
  DuckDBTimestampTZValue,
  DuckDBTypeId,
  type DuckDBValue,
  ResultReturnType,
} from '@duckdb/node-api';
import { openEngine, SAFE_SETTINGS } from '../../mirror/engine.js';
import { registerFunctions } from '../../mirror/engine-functions.js';
import { viewScript } from '../../mirror/views.js';
import { readViewSources } from '../../sync/status/views.js';
import { readSetup } from '../connection.js';
import { messageOf, report, UsageError } from '../errors.js';
import { formatTable } from '../format.js';

export interface DuckOptions {
  readonly script?: boolean;
}

/**
 * A FLOAT arrives as a double, with digits that it never had. This finds the shortest number that is the same FLOAT.
 */
function shortestFloat(value: number): number {
  const candidates = [6, 7, 8, 9].map((digits) => Number(value.toPrecision(digits)));
  return candidates.find((each) => Math.fround(each) === value) ?? value;
}

function cellOf(value: DuckDBValue, type: DuckDBTypeId): string {
  if (value === null) return 'NULL';
  return String(type === DuckDBTypeId.FLOAT ? shortestFloat(Number(value)) : value);
}

/** Prints rows as they come, so that a whole table fits. */
async function runStatements(connection: DuckDBConnection, sql: string): Promise<void> {
  if (/^(\s|;|--.*)*$/.test(sql)) return;
  const statements = await connection.extractStatements(sql);
  for (let index = 0; index < statements.count; index++) {
    const result = await (await statements.prepare(index)).stream();
    if (result.returnType !== ResultReturnType.QUERY_RESULT) continue;
    let heading = [result.columnNames()];
    for await (const rows of result.yieldRows()) {
      const cells = rows.map((row) => row.map((value, column) => cellOf(value, result.columnTypeId(column))));
      console.log(formatTable([...heading, ...cells]));
      heading = [];
    }
    if (heading.length > 0) console.log(formatTable(heading));
  }
}

/** A semicolon at the end of a line may still be inside a string or a comment. */
async function isComplete(connection: DuckDBConnection, sql: string): Promise<boolean> {
  if (!sql.trimEnd().endsWith(';')) return false;
  return connection.extractStatements(sql).then(
    () => true,
    (error) => !/unterminated/i.test(messageOf(error)),
  );
}

/** At a terminal, an error ends its statement and Ctrl-C interrupts it. Otherwise the first error ends the command. */
async function runInput(connection: DuckDBConnection): Promise<void> {
  const interactive = process.stdin.isTTY;
  const lines = createInterface({
    input: process.stdin,
    output: interactive ? process.stderr : undefined,
    prompt: 'duck> ',
  });
  lines.on('SIGINT', () => connection.interrupt());
  if (interactive)
    console.error('End each statement with a semicolon. SHOW TABLES lists those of public, and Ctrl-D leaves.');
  let pending = '';
  lines.prompt();
  try {
    for await (const line of lines) {
      pending += `${line}\n`;
      if (await isComplete(connection, pending)) {
        const running = runStatements(connection, pending);
        await (interactive ? running.catch((error) => console.error(messageOf(error))) : running);
        pending = '';
      }
      if (interactive && pending === '') lines.prompt();
    }
  } finally {
    lines.close();
  }
  await runStatements(connection, pending);
}

export async function duck(sql: string | undefined, { script = false }: DuckOptions): Promise<void> {
  if (script && sql !== undefined) throw new UsageError('--script takes no SQL', 'Leave out one of the two.');
  const { target } = await readSetup('read');
  const { sources, notes } = await readViewSources(target);
  const engine = await openEngine(target.dataDir);
  try {
    const views = await viewScript(engine, sources);
    for (const note of [...notes, ...views.notes]) console.error(`Note: ${note}`);
    if (script) return void process.stdout.write(views.sql);

    // The engine's DuckDB may touch only the data directory. The user gets another, which can export to any path.
    const instance = await DuckDBInstance.create(':memory:', {
      ...SAFE_SETTINGS,
      temp_directory: engine.spoolPath(),
    });
    const connection = await instance.connect();
    registerFunctions(connection);
    DuckDBTimestampTZValue.timezoneOffsetInMinutes = 0;
    await connection.run(views.sql);
    await (sql === undefined ? runInput(connection) : runStatements(connection, sql)).catch((error) =>
      report(error, 'duckdb'),
    );
    connection.closeSync();
    instance.closeSync();
  } finally {
    await engine.close();
  }
}
