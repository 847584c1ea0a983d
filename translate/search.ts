// The signatures of the calls that the shim makes of `@@>` and `sift.score`. Both take the parsed search query, and
// then the texts that it searches.

/** Whether a row matches. Without a search sidecar, this goes by lookup. */
export const MATCH = 'sift.matches(_text,any)';

/**
 * A row's score. PostgreSQL would read the whole table to compute it, so it goes below the cut, where sidecars/search/
 * replaces it.
 */
export const SCORE = 'sift.bm25(_text,any)';
