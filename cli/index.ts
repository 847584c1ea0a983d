// What the package exports: `sift equiv` as a function.
import { readFile } from 'node:fs/promises';
import type pg from 'pg';
import { checkScript } from '../equiv/check.js';
import { type EquivReport, type EquivResult, reportOf } from '../equiv/result.js';
import { Session } from '../equiv/session.js';
import { Refusal } from '../sync/refusal.js';
import { readConfig } from './config.js';
import { connect } from './connection.js';
import { codeOf, messageOf, UsageError } from './errors.js';

export { formatJunit, formatReport } from '../equiv/format.js';
export type { EquivReport, EquivResult, Verdict } from '../equiv/result.js';

/** The path of a file, or SQL with a name for the report. */
export type EquivSource = string | { readonly sql: string; readonly name?: string };

export interface EquivOptions {
  /** The default is DATABASE_URL, or else libpq's PG* variables. */
  readonly databaseUrl?: string;
  /** Run the queries as this role, with its privileges and row security. */
  readonly role?: string;
  /** Fail a query unless DuckDB does all its scans, joins and grouping. */
  readonly requirePush?: boolean;
  /** Called as each statement is done. */
  readonly onResult?: (result: EquivResult) => void;
}

async function readSource(source: EquivSource): Promise<{ readonly name: string; readonly sql: string }> {
  if (typeof source !== 'string') return { name: source.name ?? 'sql', sql: source.sql };
  try {
    return { name: source, sql: new TextDecoder('utf-8', { fatal: true }).decode(await readFile(source)) };
  } catch (error) {
    if (codeOf(error) === 'ERR_ENCODING_INVALID_ENCODED_DATA') throw notUtf8(source);
    throw new UsageError(`cannot read ${source}: ${messageOf(error)}`, 'Name files of SQL, as in queries/*.sql.');
  }
}

function notUtf8(name: string): Refusal {
  return new Refusal(`${name} is not UTF-8 text`, 'Save it with the encoding UTF-8.');
}

/** Without the library both runs would be the normal plan, and would always agree. */
async function requireShim(client: pg.Client): Promise<void> {
  const { rows } = await client.query<{ installed: boolean; loaded: boolean }>(
    `SELECT EXISTS (SELECT FROM pg_catalog.pg_extension WHERE extname = 'sift_fdw') AS installed,
            EXISTS (SELECT FROM pg_catalog.pg_settings WHERE name = 'sift.enabled') AS loaded`,
  );
  if (!rows[0]?.installed) throw new Refusal(`database "${client.database}" does not have sift`, 'Run `sift init`.');
  if (rows[0].loaded) return;
  await client.query("LOAD 'sift_fdw'").catch(() => {
    throw new Refusal(
      `the sessions of role "${client.user}" do not load sift`,
      `Run \`sift init --role ${client.user}\`, or connect as a role that does.`,
    );
  });
}

async function assumeRole(session: Session, role: string): Promise<void> {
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
  for (const source of [sources].flat()) scripts.push(await readSource(source));
  const binary = scripts.find(({ sql }) => sql.includes('\0'));
  if (binary) throw notUtf8(binary.name);

  const results: EquivResult[] = [];
  for (const { name, sql } of scripts) {
    const client = await connect({ databaseUrl: options.databaseUrl ?? readConfig().databaseUrl });
    try {
      await requireShim(client);
      const session = await Session.begin(client);
      if (options.role !== undefined) await assumeRole(session, options.role);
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
