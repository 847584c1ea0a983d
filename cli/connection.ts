import { existsSync } from 'node:fs';
import pg from 'pg';
import { Refusal } from '../sync/refusal.js';
import type { SyncTarget } from '../sync/session.js';
import { type Config, readConfig } from './config.js';
import { type Endpoint, readEndpoint } from './endpoint.js';
import { codeOf, messageOf } from './errors.js';

const SOCKET_FOLDER = '/var/run/postgresql';

const CHECK_LOGIN = 'Check the user and password in DATABASE_URL, and pg_hba.conf.';
const CONNECT_ADVICE: Readonly<Record<string, string>> = {
  '28000': CHECK_LOGIN,
  '28P01': CHECK_LOGIN,
  '3D000': 'Check the name of the database in DATABASE_URL or PGDATABASE.',
  '58P01':
    "A preloaded library is missing. Run `sift install` on the database's machine, or get in with PGOPTIONS='-c session_preload_libraries='.",
};

function clientConfig({ databaseUrl }: Pick<Config, 'databaseUrl'>): pg.ClientConfig {
  // Like psql, and unlike the driver, prefer the local socket when no host is named.
  const hasSocket = existsSync(`${SOCKET_FOLDER}/.s.PGSQL.${process.env.PGPORT || 5432}`);
  return {
    connectionString: databaseUrl,
    host: process.env.PGHOST || (hasSocket ? SOCKET_FOLDER : undefined),
    application_name: 'sift',
    connectionTimeoutMillis: 10_000,
  };
}

export async function connect(config: Pick<Config, 'databaseUrl'>): Promise<pg.Client> {
  let client: pg.Client | undefined;
  try {
    client = new pg.Client(clientConfig(config));
    // A lost connection also rejects the query that meets it.
    client.on('error', () => {});
    await client.connect();
    return client;
  } catch (error) {
    await client?.end();
    const target = client ? `database "${client.database}" at ${client.host}:${client.port}` : 'the database';
    throw new Refusal(
      `could not connect to ${target}: ${messageOf(error)}`,
      CONNECT_ADVICE[codeOf(error) ?? ''] ??
        'Check that PostgreSQL is running, and set DATABASE_URL, as in postgres://user:password@localhost:5432/shop.',
    );
  }
}

/** Runs `use` in a superuser's session, which is closed afterwards. */
export async function withSuperuser<T>(config: Config, use: (client: pg.Client) => Promise<T>): Promise<T> {
  const client = await connect(config);
  try {
    const { rows } = await client.query<{ name: string }>(
      "SELECT current_user AS name WHERE pg_catalog.current_setting('is_superuser') = 'off'",
    );
    if (rows[0] !== undefined) {
      throw new Refusal(`role "${rows[0].name}" is not a superuser`, 'Name a superuser in DATABASE_URL or PGUSER.');
    }
    await client.query('SET search_path = pg_catalog, pg_temp');
    return await use(client);
  } finally {
    await client.end();
  }
}

export function targetOf(config: Config): SyncTarget {
  return { database: clientConfig(config), dataDir: config.dataDir, minFreeBytes: config.minFreeBytes };
}

export interface Setup {
  readonly target: SyncTarget;
  readonly endpoint: Endpoint;
}

/** What every command after `sift init` starts from. Whatever is amiss with the database is found here. */
export async function readSetup(config: Config = readConfig()): Promise<Setup> {
  const endpoint = await withSuperuser(config, readEndpoint);
  return { target: targetOf(config), endpoint };
}
