import { afterAll, beforeEach } from 'vitest';
import type { Database } from '../../sandbox/database.js';
import { ScriptedServer } from './scripted-server.js';

/** Mirrors the database's tables, and puts a scripted server in the real one's place for the whole file. */
export async function scriptedServer(db: Database) {
  await db.sift('add', '--all');
  const server = await new ScriptedServer(db.port).start();
  beforeEach(() => {
    server.calls.length = 0;
  });
  afterAll(() => server.stop());
  return server;
}
