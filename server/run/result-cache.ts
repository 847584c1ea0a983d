// Results by their DuckDB SQL. That names everything an answer depends on: policies, parameters and bound values
// are written into its text, and each generation file and each batch of live rows has a name that no other ever gets.
import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Sql } from '../../kernels/sql.js';
import type { Result } from './result.js';

const MOST_BYTES: number = 64 * 2 ** 20;
const LARGEST_RESULT: number = 2 * 2 ** 20;
const ENTRY_BYTES = 256;
/** Bounds how long a deleted row can linger in memory. */
const KEPT_MS: number = 10 * 60_000;

export class ResultCache {
  private readonly results: LRUCache<string, Result> = new LRUCache({
    maxSize: MOST_BYTES,
    ttl: KEPT_MS,
    ttlAutopurge: true,
  });

  get(sql: Sql): Result | undefined {
    return this.results.get(hash('sha256', sql.text));
  }

  /** The same result, which is kept once its body has been read to the end. */
  keeping(sql: Sql, { count, body }: Result): Result {
    return { count, body: this.copying(hash('sha256', sql.text), count, body) };
  }

  private *copying(key: string, count: number, body: Iterable<Uint8Array>): Iterable<Uint8Array> {
    const chunks: Uint8Array[] = [];
    let bytes = 0;
    for (const chunk of body) {
      bytes += chunk.length;
      if (bytes <= LARGEST_RESULT) chunks.push(chunk);
      yield chunk;
    }
    if (bytes > LARGEST_RESULT) return;
    // A copy of its own, since a small Buffer keeps a whole pool alive.
    this.results.set(key, { count, body: [Uint8Array.from(Buffer.concat(chunks))] }, { size: bytes + ENTRY_BYTES });
  }
}
