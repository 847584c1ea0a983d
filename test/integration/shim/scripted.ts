import { afterAll, beforeEach } from 'vitest';
import { readPassword } from '../../../cli/endpoint.js';
import { Credentials } from '../../../server/wire/scram.js';
import type { Database } from '../../../tools/sandbox/database.js';
import { ScriptedServer } from './scripted-server.js';

/** Mirrors the database's tables, and puts a scripted server in the real one's place for the whole file. */
export async function scriptedServer(db: Database) {
  await db.sift('add', '--all');
  const password = await readPassword(await db.session());
  const server = await new ScriptedServer(db.port, new Credentials(password)).start();
  beforeEach(() => {
    server.calls.length = 0;
  });
  afterAll(() => server.stop());
  return server;
}
