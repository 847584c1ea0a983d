// The one owner of what a process remembers between queries. Every cache draws on the budget below, and is counted in
// the metrics. A key must hold all that its value depends on, so that nothing ever has to be invalidated.
import { LRUCache } from 'lru-cache';

const MIB: number = 2 ** 20;

/**
 * The budget, 256 MiB, is divided into pools, each of which evicts its least recently used entries. With a single pool,
 * the tables that every write brings would push out the translations of queries that come only once a minute.
 * A pool's lifetime bounds how long a deleted row can linger in memory, which docs/jobs.md promises.
 */
const POOLS = {
  /** What follows from a query or a file's layout, and holds no value from a row. */
  metadata: { bytes: 64 * MIB, lifetimeMs: 0 },
  /** What was computed from the rows of files. */
  results: { bytes: 64 * MIB, lifetimeMs: 10 * 60_000 },
  /** What holds live rows, or keeps files open. */
  recent: { bytes: 96 * MIB, lifetimeMs: 60_000 },
  /** What serves only the very same call again. Under writes each call is new, and would push all else out of `recent`. */
  calls: { bytes: 32 * MIB, lifetimeMs: 60_000 },
} as const;

/** About what JavaScript needs to keep an entry, besides its key and its value. */
const ENTRY_BYTES = 256;

/** Declares a cache. It is a constant beside the code that uses it, and holds no entries itself. */
export interface CacheSpec<T> {
  /** Its label in the metrics. */
  readonly name: string;
  readonly pool: keyof typeof POOLS;
  /** An estimate of the memory that the value takes. */
  bytesOf(value: T, key: string): number;
  /** Called once for each value that was offered to the cache, when it leaves or if it never fitted. */
  dispose?(value: T): void;
}

export interface CacheFigures {
  readonly name: string;
  readonly hits: number;
  readonly misses: number;
  readonly entries: number;
  readonly bytes: number;
}

type Counters = { -readonly [Key in keyof CacheFigures]: CacheFigures[Key] };

interface Entry {
  readonly value: unknown;
  evict(): void;
}

/** The entries of all caches. Some name tables of a DuckDB instance, so each instance has its own. */
export class Caches {
  readonly #pools: Map<keyof typeof POOLS, LRUCache<string, Entry>> = new Map();
  readonly #counters: Map<string, Counters> = new Map();

  get<T>(spec: CacheSpec<T>, key: string): T | undefined {
    const entry = this.#poolOf(spec).get(`${spec.name} ${key}`);
    this.#countersOf(spec)[entry ? 'hits' : 'misses']++;
    return entry?.value as T | undefined;
  }

  /** Like `get`, but counts as neither a use nor a miss. */
  peek<T>(spec: CacheSpec<T>, key: string): T | undefined {
    return this.#poolOf(spec).peek(`${spec.name} ${key}`)?.value as T | undefined;
  }

  /** `lifetimeMs` is for an entry of a pool that has no lifetime of its own. */
  set<T>(spec: CacheSpec<T>, key: string, value: T, lifetimeMs = 0): void {
    const pool = POOLS[spec.pool];
    const size = Math.ceil(spec.bytesOf(value, key)) + key.length + ENTRY_BYTES;
    // An entry that took most of a pool would evict everything else for the sake of one query.
    if (size > pool.bytes / 2) {
      spec.dispose?.(value);
      return;
    }
    const counters = this.#countersOf(spec);
    const count = (sign: 1 | -1): void => {
      counters.entries += sign;
      counters.bytes += sign * size;
    };
    const evict = (): void => {
      count(-1);
      spec.dispose?.(value);
    };
    count(1);
    // A replaced entry is deleted first, so that the new one gets a whole lifetime.
    this.delete(spec, key);
    this.#poolOf(spec).set(`${spec.name} ${key}`, { value, evict }, { size, ttl: pool.lifetimeMs || lifetimeMs });
  }

  /** The cached value, or else the one that `compute` gives, which is kept unless it is undefined. */
  getOrSet<T, Computed extends T | undefined>(spec: CacheSpec<T>, key: string, compute: () => Computed): T | Computed {
    const cached = this.get(spec, key);
    if (cached !== undefined) return cached;
    const value = compute();
    if (value !== undefined) this.set(spec, key, value);
    return value;
  }

  /** The same for a value that takes a statement or a lookup. Runs that miss at the same time each compute their own. */
  async getOrLoad<T>(spec: CacheSpec<T>, key: string, load: () => Promise<T>): Promise<T> {
    const cached = this.get(spec, key);
    if (cached !== undefined) return cached;
    const value = await load();
    this.set(spec, key, value);
    return value;
  }

  delete<T>(spec: CacheSpec<T>, key: string): void {
    this.#poolOf(spec).delete(`${spec.name} ${key}`);
  }

  clear(): void {
    for (const pool of this.#pools.values()) pool.clear();
  }

  /** Of each cache that has been used. */
  figures(): readonly CacheFigures[] {
    return [...this.#counters.values()].map((counters) => ({ ...counters }));
  }

  #poolOf<T>({ pool: name }: CacheSpec<T>): LRUCache<string, Entry> {
    let pool = this.#pools.get(name);
    if (!pool) {
      const { bytes, lifetimeMs } = POOLS[name];
      const dispose = (entry: Entry): void => entry.evict();
      pool = new LRUCache({ maxSize: bytes, ttl: lifetimeMs, ttlAutopurge: lifetimeMs > 0, dispose });
      this.#pools.set(name, pool);
    }
    return pool;
  }

  #countersOf<T>({ name }: CacheSpec<T>): Counters {
    let counters = this.#counters.get(name);
    if (!counters) {
      counters = { name, hits: 0, misses: 0, entries: 0, bytes: 0 };
      this.#counters.set(name, counters);
    }
    return counters;
  }
}

/** For a value that was parsed from its key. The objects take a few times the room of the text. */
export function parsedBytes(_value: unknown, key: string): number {
  return 3 * key.length;
}
