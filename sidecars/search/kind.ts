// A search sidecar is an inverted index of one text column, from which `@@>` and `sift.score` are computed.
import type { SidecarKind } from '../kind.js';
import { buildSearchSidecars } from './build.js';
import { commonWordsOf } from './common.js';
import type { SearchOptions } from './entry.js';
import { rewriteSearchedScan } from './read.js';
import { SEARCH_KIND } from './recipe.js';

export const kind: SidecarKind<SearchOptions> = {
  name: SEARCH_KIND,
  fromOptions: {
    isDeclared: ({ search }) => search !== undefined,
    settings: ({ search, stemmer }) => [search, stemmer],
    build: buildSearchSidecars,
  },
  rewrite: rewriteSearchedScan,
  // DuckDB has no other way to compute a score.
  isExclusive: true,
  // The searched columns of a part share one file of common words, which counts towards the first of them.
  extraFiles: (built) => Object.values(commonWordsOf(built)).flatMap(({ field, file }) => (field === 0 ? file : [])),
};
