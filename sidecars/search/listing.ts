// Reads a listing, which is what sift.postings() makes of one text: `length;word,count,position position;word,…`. The
// listing of a NULL text is null.
import { at } from '../../kernels/value.js';

/** The word, count and positions of each entry that starts with one of the texts. */
export function entriesIn(listing: string, beginnings: readonly string[]): readonly (readonly string[])[] {
  const starts: number[] = [];
  for (const beginning of beginnings) {
    const wanted = `;${beginning}`;
    for (let start = listing.indexOf(wanted); start >= 0; start = listing.indexOf(wanted, start + 1))
      starts.push(start);
  }
  return (starts.length > 1 ? [...new Set(starts)] : starts).map((start) => {
    const end = listing.indexOf(';', start + 1);
    return listing.slice(start + 1, end < 0 ? undefined : end).split(',');
  });
}

function positionsIn(listing: string, word: string): readonly number[] {
  const [entry] = entriesIn(listing, [`${word},`]);
  return entry ? at(entry, 2).split(' ').map(Number) : [];
}

/** How often the phrase's words follow each other in the text. */
export function frequencyIn(listing: string | null, phrase: readonly string[]): number {
  const [starts = [], ...later] = phrase.map((word) => positionsIn(listing ?? '', word));
  const followers = later.map((positions) => new Set(positions));
  return starts.filter((start) => followers.every((positions, index) => positions.has(start + index + 1))).length;
}

export function lengthOf(listing: string | null): number {
  return Number.parseInt(listing ?? '0', 10);
}
