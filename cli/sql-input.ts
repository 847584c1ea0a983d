// What the commands that take files of SQL share.
import { readFile } from 'node:fs/promises';
import type pg from 'pg';
import { Refusal } from '../sync/refusal.js';
import { codeOf, messageOf, UsageError } from './errors.js';

/** A file's path, or SQL itself. */
export type SqlInput = string | { readonly sql: string; readonly name?: string };

export async function readSqlInput(source: SqlInput): Promise<{ readonly name: string; readonly sql: string }> {
  if (typeof source !== 'string') return { name: source.name ?? 'sql', sql: source.sql };
  try {
    return { name: source, sql: new TextDecoder('utf-8', { fatal: true }).decode(await readFile(source)) };
  } catch (error) {
    if (codeOf(error) === 'ERR_ENCODING_INVALID_ENCODED_DATA') throw notUtf8(source);
    throw new UsageError(`cannot read ${source}: ${messageOf(error)}`, 'Name files of SQL, as in queries/*.sql.');
  }
}

export function notUtf8(name: string): Refusal {
  return new Refusal(`${name} is not UTF-8 text`, 'Save it with the encoding UTF-8.');
}

/**
 * Makes sure that the session has loaded the shim. Without it, both runs of a comparison would use the normal plan, and
 * would always agree.
 */
export async function requireShim(client: pg.Client): Promise<void> {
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
