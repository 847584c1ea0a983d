// What the package exports: `sift equiv` as a function.
import { checkScript } from '../equiv/check.js';
import { type EquivReport, type EquivResult, reportOf } from '../equiv/result.js';
import { settingsOfRole } from '../equiv/role.js';
import { SnapshotSession } from '../equiv/session.js';
import { Refusal } from '../sync/refusal.js';
import { readConfig } from './config.js';
import { connect } from './connection.js';
import { notUtf8, readSqlInput, requireShim, type SqlInput } from './sql-input.js';

export { formatJunit, formatReport } from '../equiv/format.js';
export type { EquivReport, EquivResult, Verdict } from '../equiv/result.js';

/** The path of a file, or SQL with a name for the report. */
export type EquivSource = SqlInput;

export interface EquivOptions {
  /** A connection string as psql takes it. The default is DATABASE_URL, and libpq's PG* variables fill in the rest. */
  readonly databaseUrl?: string;
  /** Run the queries as this role, with its privileges and row security. */
  readonly role?: string;
  /** Fail a query unless DuckDB does all its scans, joins and grouping. */
  readonly requirePush?: boolean;
  /** Leave `sift.min_cost` and the result cache as the role has them, instead of pushing all that can be pushed. */
  readonly production?: boolean;
  /** Called as each statement is done. */
  readonly onResult?: (result: EquivResult) => void;
}

async function assumeRole(session: SnapshotSession, role: string): Promise<void> {
  const answer = await session.apply("SELECT pg_catalog.set_config('role', $1, false)", [role]);
  if (answer.kind === 'error') {
    throw new Refusal(answer.message, 'Give the exact name of a role that the connecting user is a member of.');
  }
}

/** Runs each query on the normal plan and through sift. Each source has a session and a snapshot of its own. */
export async function equiv(
  sources: EquivSource | readonly EquivSource[],
  options: EquivOptions = {},
): Promise<EquivReport> {
  const scripts = [];
  for (const source of [sources].flat()) scripts.push(await readSqlInput(source));
  const binary = scripts.find(({ sql }) => sql.includes('\0'));
  if (binary) throw notUtf8(binary.name);

  const results: EquivResult[] = [];
  for (const { name, sql } of scripts) {
    const client = await connect({ databaseUrl: options.databaseUrl ?? readConfig().databaseUrl });
    try {
      await requireShim(client);
      const { role, production = false } = options;
      const defaults = role === undefined ? [] : await settingsOfRole(client, role, production);
      const session = await SnapshotSession.begin(client, { defaults, production });
      if (role !== undefined) await assumeRole(session, role);
      for await (const result of checkScript(session, name, sql, options.requirePush ?? false)) {
        results.push(result);
        options.onResult?.(result);
      }
    } finally {
      await client.end();
    }
  }
  return reportOf(results);
}
