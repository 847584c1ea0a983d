// Where the shim looks for the server. The database is the only record of it, so the data directory is disposable.
import type pg from 'pg';
import { Refusal } from '../sync/refusal.js';
import { portNumber } from './config.js';

export interface Endpoint {
  readonly port: number;
  readonly password: string;
}

interface EndpointOptions {
  readonly port: string | null;
  readonly password: string | null;
}

/** Absent where there is no foreign server "sift". */
export async function findEndpoint(client: pg.ClientBase): Promise<EndpointOptions | undefined> {
  const { rows } = await client.query<EndpointOptions>(`
    SELECT (SELECT option_value FROM pg_options_to_table(srvoptions) WHERE option_name = 'port') AS port,
           (SELECT option_value FROM pg_options_to_table(umoptions) WHERE option_name = 'password') AS password
    FROM pg_foreign_server s
      JOIN pg_foreign_data_wrapper w ON w.oid = s.srvfdw AND w.fdwname = 'sift_fdw'
      LEFT JOIN pg_user_mapping m ON m.umserver = s.oid AND m.umuser = 0
    WHERE s.srvname = 'sift'`);
  return rows[0];
}

export async function readEndpoint(client: pg.Client): Promise<Endpoint> {
  const found = await findEndpoint(client);
  if (!found?.port || !found.password) {
    throw new Refusal(`sift is not set up in database "${client.database}"`, 'Run `sift init` first.');
  }
  return { port: portNumber.parse(found.port), password: found.password };
}
