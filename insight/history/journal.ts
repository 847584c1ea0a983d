// The runs since the history was last saved, so that a crash does not lose them. The file is never synced.
import { appendFileSync, readFileSync, rmSync } from 'node:fs';
import { dirname } from 'node:path';
import type { z } from 'zod';
import { makePrivateFolder } from '../../mirror/layout.js';
import { run, shapeRecord } from './record.js';

/**
 * Room for about a thousand runs between two saves. Later ones are not journalled, to spare a busy server the writes.
 */
const MOST_BYTES: number = 2 * 2 ** 20;

const entry = shapeRecord.pick({ id: true, shape: true }).extend({ run });
export type JournalEntry = z.infer<typeof entry>;

function parseLine(line: string): readonly JournalEntry[] {
  try {
    return [entry.parse(JSON.parse(line))];
  } catch {
    return [];
  }
}

/** Ignores failures to read and append, because saving the history meets the same trouble and reports it. */
export class Journal {
  #bytes = 0;

  constructor(private readonly path: string) {}

  read(): readonly JournalEntry[] {
    try {
      return readFileSync(this.path, 'utf8').split('\n').flatMap(parseLine);
    } catch {
      return [];
    }
  }

  append(added: JournalEntry): void {
    if (this.#bytes > MOST_BYTES) return;
    // The line break comes first, in case a crash cut the last line short.
    const line = `\n${JSON.stringify(added)}`;
    try {
      if (this.#bytes === 0) makePrivateFolder(dirname(this.path));
      appendFileSync(this.path, line, { mode: 0o600 });
    } catch {}
    this.#bytes += line.length;
  }

  clear(): void {
    this.#bytes = 0;
    rmSync(this.path, { force: true });
  }
}
