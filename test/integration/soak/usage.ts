// How much memory and disk sift holds, and whether that levels off.
import { readdirSync, readlinkSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Database } from '../../../tools/sandbox/database.js';
import { childrenOf, residentBytes } from '../../../tools/sandbox/processes.js';

export const MB = 2 ** 20;

export interface Usage {
  readonly memory: number;
  readonly disk: number;
}

const sum = (numbers: readonly number[]) => numbers.reduce((total, number) => total + number, 0);

/** Files and processes come and go while they are counted. */
function orElse<T>(read: () => T, otherwise: T) {
  try {
    return read();
  } catch {
    return otherwise;
  }
}

function folderBytes(path: string): number {
  const entries = orElse(() => readdirSync(path, { withFileTypes: true }), []);
  const bytesOf = (name: string) => orElse(() => statSync(join(path, name)).size, 0);
  return sum(entries.map((entry) => (entry.isDirectory() ? folderBytes(join(path, entry.name)) : bytesOf(entry.name))));
}

/** Deleted, but still taking space. */
function heldBytes(pid: number) {
  const links = orElse(() => readdirSync(`/proc/${pid}/fd`), []).map((name) => `/proc/${pid}/fd/${name}`);
  return sum(
    links.map((link) => orElse(() => (readlinkSync(link).endsWith('(deleted)') ? statSync(link).size : 0), 0)),
  );
}

/** Of the server and its refresher. Disk includes the logs and manifests in PostgreSQL. */
export async function measure(db: Database, server: number): Promise<Usage> {
  const pids = [server, ...childrenOf(server)];
  const [stores] = await db.query(
    `SELECT sum(pg_total_relation_size(oid)) AS bytes FROM pg_class
     WHERE relnamespace = 'sift'::regnamespace AND relkind = 'm' OR oid IN (SELECT log FROM sift.logs)`,
  );
  return {
    memory: sum(pids.map(residentBytes)),
    disk: folderBytes(db.dataDir) + sum(pids.map(heldBytes)) + Number(stores?.bytes),
  };
}

/** The medians of the last two quarters of the samples, and whether the later is within a tenth and `slack` of the other. */
export function trend(samples: readonly number[], slack: number) {
  const median = (from: number, to: number) => {
    const sorted = samples.slice(samples.length * from, samples.length * to).sort((a, b) => a - b);
    return sorted[sorted.length >> 1] ?? Number.NaN;
  };
  const [before, after] = [median(0.5, 0.75), median(0.75, 1)];
  return { before, after, peak: Math.max(...samples), level: after <= before * 1.1 + slack };
}
