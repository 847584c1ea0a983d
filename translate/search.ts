// What the shim makes of `@@>` and `sift.score`. Both take a program, and then the texts that it searches.

/** Without a search sidecar, it goes by lookup. */
export const MATCH = 'sift.matches(_text,any)';

/** PostgreSQL cannot evaluate it, so it must go below the cut, where sidecars/search/ replaces it. */
export const SCORE = 'sift.bm25(_text,any)';
