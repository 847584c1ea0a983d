// Reads the address at which the shim looks for the server, and its password. Both are kept only in the database, so
// deleting the data directory loses neither.
import type pg from 'pg';
import { z } from 'zod';
import { Refusal } from '../sync/refusal.js';
import { portNumber } from './config.js';

export const DEFAULT_HOST = '127.0.0.1';

export function isLoopback(host: string): boolean {
  return [DEFAULT_HOST, '::1', 'localhost'].includes(host.toLowerCase());
}

export interface Endpoint {
  readonly host: string;
  readonly port: number;
  readonly tls: boolean;
}

interface EndpointOptions {
  /** Those of the foreign server. */
  readonly options: Readonly<Record<string, string>>;
  /** Whether the user mapping has the salt from which the password is derived. */
  readonly salted: boolean;
}

/** Absent where there is no foreign server "sift". */
export async function findEndpoint(client: pg.ClientBase): Promise<EndpointOptions | undefined> {
  const { rows } = await client.query<EndpointOptions>(`
    SELECT (SELECT coalesce(json_object_agg(option_name, option_value), '{}') FROM pg_options_to_table(srvoptions)) AS options,
           EXISTS (SELECT FROM pg_options_to_table(umoptions) WHERE option_name = 'salt') AS salted
    FROM pg_foreign_server s
      JOIN pg_foreign_data_wrapper w ON w.oid = s.srvfdw AND w.fdwname = 'sift_fdw'
      LEFT JOIN pg_user_mapping m ON m.umserver = s.oid AND m.umuser = 0
    WHERE s.srvname = 'sift'`);
  return rows[0];
}

export async function readEndpoint(client: pg.Client): Promise<Endpoint> {
  const found = await findEndpoint(client);
  if (!found?.options.port || !found.salted) {
    throw new Refusal(`sift is not set up in database "${client.database}"`, 'Run `sift init` first.');
  }
  const { host = DEFAULT_HOST, port, sslmode = 'disable' } = found.options;
  return { host, port: portNumber.parse(port), tls: sslmode !== 'disable' };
}

/** The password arrives as the result of a query, so it appears in no statement that PostgreSQL logs or counts. */
export async function readPassword(client: pg.ClientBase): Promise<string> {
  return z.string().parse((await client.query('SELECT sift.password()')).rows[0]?.password);
}
