// `sift pause` and `sift resume`. Pauses are kept in the database, so that they hold for every process and outlast
// restarts.
import { z } from 'zod';
import { oid } from '../../protocol/type.js';
import { Refusal } from '../refusal.js';
import type { SyncSession } from './session.js';
import type { Table } from './tables.js';

/** The key of the pause that holds for every mirror, present and future. */
const EVERY_MIRROR = 0;

export class Paused extends Refusal {
  constructor() {
    super('refreshes are paused', 'Run `sift resume`.');
  }
}

export async function readPauses(session: SyncSession): Promise<ReadonlySet<number>> {
  return new Set(await session.column(oid, 'SELECT key FROM sift.pauses'));
}

export function isPaused(pauses: ReadonlySet<number>, mirror: number): boolean {
  return pauses.has(EVERY_MIRROR) || pauses.has(mirror);
}

export async function requireUnpaused(session: SyncSession, mirror: number): Promise<void> {
  if (isPaused(await readPauses(session), mirror)) throw new Paused();
}

/** With no tables, it pauses every mirror, including those that are added later. */
export async function pauseMirrors(session: SyncSession, tables: readonly Table[]): Promise<void> {
  const keys = tables.length > 0 ? tables.map((table) => table.oid) : [EVERY_MIRROR];
  await session.run("SELECT sift.put('sift.pauses', key, now()::text) FROM unnest($1::oid[]) AS key", keys);
}

/** With no tables, it ends every pause. Returns whether there was one to end. */
export async function resumeMirrors(session: SyncSession, tables: readonly Table[]): Promise<boolean> {
  if (tables.length > 0 && (await readPauses(session)).has(EVERY_MIRROR)) {
    throw new Refusal('all mirrors are paused together', 'Run `sift resume` without names.');
  }
  const ended = await session.column(
    z.unknown(),
    "SELECT sift.put('sift.pauses', key, NULL) FROM sift.pauses WHERE key = ANY ($1::oid[]) OR $1::oid[] = '{}'",
    tables.map((table) => table.oid),
  );
  return ended.length > 0;
}
