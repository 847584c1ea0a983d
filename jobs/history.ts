// When each mirror's tasks last ran. It is kept beside the files that it is about, where every worker sees it and a
// restart does not put off a daily task, and where writing it costs PostgreSQL no WAL.
import { mkdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { z } from 'zod';
import { databaseFolder, mirrorFolder, namesIn, randomName } from '../mirror/layout.js';
import { type History, TASKS } from './due.js';

const FOLDER = 'history';

/** The sweep's history has a key that no table has. */
export const SWEEP = 0;

const history: z.ZodType<History> = z.object({
  since: z.number(),
  began: z.partialRecord(z.enum(TASKS), z.number()),
  failures: z.object({ count: z.int(), at: z.number() }).optional(),
  postponed: z.boolean().optional(),
});

/** By path: those that a full disk refused. Without them, a job that has just failed would be due again at once. */
const unwritten: Map<string, History> = new Map();

export class Histories {
  readonly #folder: string;

  constructor(
    private readonly dataDir: string,
    private readonly database: string,
  ) {
    this.#folder = join(dataDir, databaseFolder(database), FOLDER);
  }

  read(mirror: number): History {
    const path = this.#pathOf(mirror);
    try {
      return unwritten.get(path) ?? history.parse(JSON.parse(readFileSync(path, 'utf8')));
    } catch {
      return { since: this.#oldestFileTime(mirror), began: {} };
    }
  }

  update(mirror: number, change: (earlier: History) => Partial<History>): void {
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
      // The job meets the same trouble, and reports it.
      return Date.now();
    }
  }
}
