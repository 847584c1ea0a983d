// What the shim makes of `@@>` and `sift.score`. Both take a program, and then the texts that it searches.

/** Without a search sidecar, it goes by lookup. */
export const MATCH = 'sift.matches(_text,any)';

/** PostgreSQL would read the whole table for it, so it goes below the cut, where sidecars/search/ replaces it. */
export const SCORE = 'sift.bm25(_text,any)';
