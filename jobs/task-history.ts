// Stores when each mirror's tasks last ran, in one small file for each mirror. In the data directory every worker sees
// it, it outlasts restarts, which would otherwise put off a daily task, and writing it costs PostgreSQL no WAL.
import { mkdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { z } from 'zod';
import { databaseFolder, mirrorFolder, namesIn, randomName } from '../mirror/layout.js';
import { TASKS, type TaskHistory } from './due.js';

const FOLDER = 'history';

/** Stands in for a mirror's oid as the key of the sweep's history. No table has this oid. */
export const SWEEP = 0;

const history: z.ZodType<TaskHistory> = z.object({
  since: z.number(),
  began: z.partialRecord(z.enum(TASKS), z.number()),
  failures: z.object({ count: z.int(), at: z.number() }).optional(),
  postponed: z.boolean().optional(),
  fingerprint: z.string().optional(),
});

/**
 * The histories that could not be written, as on a full disk, by their paths. If they were lost, a job that has just
 * failed would be due again at once.
 */
const unwritten: Map<string, TaskHistory> = new Map();

export class TaskHistoryStore {
  readonly #folder: string;

  constructor(
    private readonly dataDir: string,
    private readonly database: string,
  ) {
    this.#folder = join(dataDir, databaseFolder(database), FOLDER);
  }

  /** A history that is missing or damaged reads as one in which no task has run. */
  read(mirror: number): TaskHistory {
    const path = this.#pathOf(mirror);
    try {
      return unwritten.get(path) ?? history.parse(JSON.parse(readFileSync(path, 'utf8')));
    } catch {
      return { since: this.#oldestFileTime(mirror), began: {} };
    }
  }

  update(mirror: number, change: (earlier: TaskHistory) => Partial<TaskHistory>): void {
    const [path, earlier] = [this.#pathOf(mirror), this.read(mirror)];
    const changed = { ...earlier, ...change(earlier) };
    const aside = `${path}.${randomName()}`;
    try {
      mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
      writeFileSync(aside, JSON.stringify(changed));
      renameSync(aside, path);
      unwritten.delete(path);
    } catch {
      unwritten.set(path, changed);
    }
  }

  notePurge(mirror: number, start: number): void {
    this.update(mirror, ({ began }) => ({ began: { ...began, purge: start } }));
  }

  /** Deletes the histories of tables that are no longer mirrored. */
  keepOnly(mirrors: readonly number[]): void {
    const kept = new Set([SWEEP, ...mirrors].map((mirror) => `${mirror}.json`));
    for (const name of namesIn(this.#folder)) if (!kept.has(name)) rmSync(join(this.#folder, name), { force: true });
  }

  #pathOf(mirror: number): string {
    return join(this.#folder, `${mirror}.json`);
  }

  #oldestFileTime(mirror: number): number {
    const folder = join(this.dataDir, mirrorFolder(this.database, mirror));
    const timeOf = (name: string): number =>
      statSync(join(folder, name), { throwIfNoEntry: false })?.mtimeMs ?? Infinity;
    try {
      return namesIn(folder).reduce((oldest, name) => Math.min(oldest, timeOf(name)), Date.now());
    } catch {
      // The folder cannot be read. The job will fail for the same reason, and report it.
      return Date.now();
    }
  }
}
