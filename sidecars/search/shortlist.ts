// A search that rare words narrow to a few rows is settled here. DuckDB takes longer to plan a join than this takes to
// run, so it only hands over those words' postings. What frequent words and phrases add comes from the rows' own texts.
import { at } from '../../kernels/value.js';
import { total } from '../../mirror/manifest.js';
import type { LookupClient } from '../lookup-client.js';
import type { Bm25 } from './bm25.js';
import type { Corpus } from './corpus.js';
import { entriesIn, frequencyIn, lengthOf } from './listing.js';
import { type Clause, type Term, wantedTermsIn } from './program.js';
import { type Phrase, RarePostings } from './rare.js';
import { prefixOf } from './tables.js';

/** If the candidates' texts have more words than this, joins in DuckDB are as quick as analysing them. */
const MOST_WORDS_ANALYSED = 30_000;

/** The score of each matching row, by its address. */
export type Scores = ReadonlyMap<number, number>;

/** For each of the rows, a listing of each field. Undefined if they are too long. */
export type ReadListings = (addresses: readonly number[]) => Promise<Listings | undefined>;
type Listings = ReadonlyMap<number, readonly (string | null)[]>;

function inAny(all: readonly Scores[]): Scores {
  if (all.length === 1) return at(all, 0);
  const sums = new Map<number, number>();
  for (const scores of all) for (const [address, score] of scores) sums.set(address, (sums.get(address) ?? 0) + score);
  return sums;
}

function inAll(wanted: readonly Scores[], unwanted: readonly Scores[]): Scores {
  const matches = (address: number): boolean =>
    wanted.every((scores) => scores.has(address)) && !unwanted.some((scores) => scores.has(address));
  const addresses = [...at(wanted, 0).keys()].filter(matches);
  return new Map(addresses.map((address) => [address, total(wanted.map((scores) => scores.get(address) ?? 0))]));
}

/** The lengths of some rows' texts, by address. Undefined stands for rows that may be many. */
type Candidates = ReadonlyMap<number, number> | undefined;

function amongAll(parts: readonly Candidates[]): Candidates {
  const [first, ...others] = parts.filter((part) => part !== undefined);
  return first && new Map([...first].filter(([address]) => others.every((rows) => rows.has(address))));
}

function amongAny(parts: readonly Candidates[]): Candidates {
  return parts.includes(undefined) ? undefined : new Map(parts.flatMap((part) => [...(part ?? [])]));
}

/** The rows that may match, as far as the rare words tell. They include every match. */
function candidates(clause: Clause, rare: RarePostings): Candidates {
  if (clause.kind !== 'term') {
    return (clause.kind === 'any' ? amongAny : amongAll)(clause.wanted.map((each) => candidates(each, rare)));
  }
  if (rare.wide.has(clause)) return undefined;
  const rowsWith = (word: string): Candidates => {
    const postings = rare.postingsOf(clause, word);
    return postings && new Map(postings.map(({ address, length }) => [address, length]));
  };
  return amongAny(rare.phrasesOf(clause).map((phrase) => amongAll(phrase.map(rowsWith))));
}

class ShortlistScorer {
  constructor(
    private readonly corpora: readonly Corpus[],
    private readonly scorers: readonly (Bm25 | undefined)[],
    private readonly rare: RarePostings,
    /** The listings of the candidate rows. */
    private readonly listings: Listings,
    /** For each wide prefix that is scored as one word: how many rows have it. */
    private readonly broad: ReadonlyMap<Term, number>,
  ) {}

  scores(clause: Clause): Scores {
    if (clause.kind === 'term') {
      if (this.rare.wide.has(clause)) return this.prefix(clause);
      return inAny(this.rare.phrasesOf(clause).map((phrase) => this.phrase(clause, phrase)));
    }
    const scoresOf = (clauses: readonly Clause[]): readonly Scores[] => clauses.map((each) => this.scores(each));
    const wanted = scoresOf(clause.wanted);
    return clause.kind === 'any' ? inAny(wanted) : inAll(wanted, scoresOf(clause.unwanted));
  }

  private prefix(term: Term): Scores {
    const [bm25, corpus, broad] = [this.scorers[term.field], at(this.corpora, term.field), this.broad.get(term)];
    const beginnings = [prefixOf(term.text)];
    const scores = new Map<number, number>();
    for (const [address, fields] of this.listings) {
      const listing = fields[term.field] ?? '';
      const entries = entriesIn(listing, beginnings);
      if (entries.length === 0) continue;
      const length = lengthOf(listing);
      const scoreOf = (having: number, frequency: number): number =>
        bm25?.score(bm25.factor(term.weight, [having]), frequency, length) ?? 0;
      const score =
        broad === undefined
          ? total(entries.map((entry) => scoreOf(corpus.having(at(entry, 0)), Number(entry[1]))))
          : scoreOf(broad, total(entries.map((entry) => Number(entry[1]))));
      scores.set(address, score);
    }
    return scores;
  }

  private phrase(term: Term, phrase: Phrase): Scores {
    const { rare } = this;
    const bm25 = this.scorers[term.field];
    const having = phrase.map(
      (word) => rare.postingsOf(term, word)?.length ?? at(this.corpora, term.field).having(word),
    );
    const factor = bm25?.factor(term.weight, having) ?? 0;
    const postings =
      rare.settling(term, phrase) ??
      [...this.listings].map(([address, fields]) => {
        const listing = fields[term.field] ?? null;
        return { address, frequency: frequencyIn(listing, phrase), length: lengthOf(listing) };
      });
    const scores = new Map<number, number>();
    for (const { address, frequency, length } of postings) {
      if (frequency > 0) scores.set(address, bm25?.score(factor, frequency, length) ?? 0);
    }
    return scores;
  }
}

async function listingsFor(root: Clause, rare: RarePostings, read: ReadListings): Promise<Listings | undefined> {
  if (rare.settlesAll) return new Map();
  const lengths = candidates(root, rare);
  if (!lengths || total([...lengths.values()]) > MOST_WORDS_ANALYSED) return undefined;
  return lengths.size === 0 ? new Map() : read([...lengths.keys()]);
}

/** How many rows have each prefix that is scored as one word. The corpus keeps the counts of the others' words. */
async function countPrefixes(corpora: readonly Corpus[], terms: readonly Term[]): Promise<ReadonlyMap<Term, number>> {
  const broad = new Map<Term, number>();
  for (const term of terms) {
    const corpus = at(corpora, term.field);
    const expansion = await corpus.expand(term);
    if (expansion.kind === 'broad') broad.set(term, total(await corpus.havingAny(expansion.conditions)));
  }
  return broad;
}

/** Finds and scores the matches without a join in DuckDB. Undefined if they may be many. */
export async function shortlisted(
  corpora: readonly Corpus[],
  root: Clause,
  lookupClient: LookupClient,
  readListings: ReadListings,
): Promise<Scores | undefined> {
  const rare = await RarePostings.of(corpora, root);
  // Even before any postings are loaded, the candidates tell of a query that frequent words alone can match.
  if (!rare || !candidates(root, rare) || !(await rare.load(lookupClient))) return undefined;
  const listings = await listingsFor(root, rare, readListings);
  if (!listings) return undefined;
  const scorers: (Bm25 | undefined)[] = [];
  for (const [field, corpus] of corpora.entries()) {
    scorers.push(await corpus.bm25());
    if (scorers[field]) await corpus.count(rare.frequentIn(field));
  }
  const prefixes = wantedTermsIn(root).filter((term) => rare.wide.has(term) && scorers[term.field]);
  const broad = await countPrefixes(corpora, listings.size > 0 ? prefixes : []);
  return new ShortlistScorer(corpora, scorers, rare, listings, broad).scores(root);
}
