// Results by their DuckDB SQL. That names everything an answer depends on: policies, parameters and bound values
// are written into its text, each generation file and table has a name that no other ever gets, and a table that grows
// is read only for rows that the text names.
import { hash } from 'node:crypto';
import type { Sql } from '../../kernels/sql.js';
import type { CacheSpec, Caches } from '../../mirror/caches.js';
import type { Result } from './result.js';

const LARGEST_RESULT: number = 2 * 2 ** 20;

const RESULTS: CacheSpec<Result & { readonly body: readonly [Uint8Array] }> = {
  name: 'results',
  pool: 'results',
  bytesOf: ({ body }) => body[0].length,
};

export function cachedResult(caches: Caches, sql: Sql): Result | undefined {
  return caches.get(RESULTS, hash('sha256', sql.text));
}

/** The same result, which enters the cache once its body has been read to the end, unless it proves too large. */
export function cachingResult(caches: Caches, sql: Sql, { count, body }: Result): Result {
  function* copying(): Iterable<Uint8Array> {
    const chunks: Uint8Array[] = [];
    let bytes = 0;
    for (const chunk of body) {
      bytes += chunk.length;
      if (bytes <= LARGEST_RESULT) chunks.push(chunk);
      yield chunk;
    }
    if (bytes > LARGEST_RESULT) return;
    // The cache gets a copy of its own, because a small Buffer would keep Node's whole pool of them alive.
    caches.set(RESULTS, hash('sha256', sql.text), { count, body: [Uint8Array.from(Buffer.concat(chunks))] });
  }
  return { count, body: copying() };
}
