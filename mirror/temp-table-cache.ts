// Tables that are made from the change log, kept for a short while under a digest of their content. A dashboard's
// queries come together, and those between two writes need the same ones.
import { createHash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Sql } from '../kernels/sql.js';

const MOST_TABLES = 256;
/** Counted in the bytes that the tables were made from. */
const MOST_BYTES: number = 64 * 2 ** 20;
const KEPT_MS = 60_000;

interface Entry {
  readonly table: Sql;
  readonly made: Promise<unknown>;
  /** The runs that read the table, and the cache itself while the table is in it. */
  holders: number;
}

export interface TableLease<T> {
  readonly made: Promise<T>;
  release(): void;
}

export class TempTableCache {
  readonly #entries: LRUCache<string, Entry> = new LRUCache({
    max: MOST_TABLES,
    maxSize: MOST_BYTES,
    ttl: KEPT_MS,
    ttlAutopurge: true,
    dispose: (entry: Entry): void => this.#release(entry),
  });

  constructor(private readonly drop: (table: Sql) => Promise<unknown>) {}

  /** `make` creates `table`, and is called only if no table of this content is here. */
  lease<T>(content: readonly (string | Uint8Array)[], table: Sql, make: () => Promise<T>): TableLease<T> {
    const hash = content.reduce((soFar, piece) => soFar.update(`${piece.length} `).update(piece), createHash('sha256'));
    const key = hash.digest('base64');
    const entry = this.#entries.get(key) ?? this.#shelve(key, { table, made: make(), holders: 0 }, content);
    entry.holders++;
    return { made: entry.made as Promise<T>, release: () => this.#release(entry) };
  }

  clear(): void {
    this.#entries.clear();
  }

  #shelve(key: string, entry: Entry, content: readonly { readonly length: number }[]): Entry {
    const size = content.reduce((sum, { length }) => sum + length, 1);
    if (size > MOST_BYTES) return entry;
    entry.holders++;
    this.#entries.set(key, entry, { size });
    entry.made.catch(() => this.#entries.peek(key) === entry && this.#entries.delete(key));
    return entry;
  }

  #release(entry: Entry): void {
    if (--entry.holders === 0) this.drop(entry.table).catch(() => {});
  }
}
