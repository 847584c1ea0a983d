// Reads one row's listing, `length;word,count,position position;word,…`. That of a NULL text is null.
import { at } from '../../kernels/value.js';

function positionsIn(listing: string, word: string): readonly number[] {
  const start = listing.indexOf(`;${word},`);
  if (start < 0) return [];
  const end = listing.indexOf(';', start + 1);
  const entry = listing.slice(start, end < 0 ? undefined : end);
  return at(entry.split(','), 2).split(' ').map(Number);
}

export function frequencyIn(listing: string | null, phrase: readonly string[]): number {
  const [starts = [], ...later] = phrase.map((word) => positionsIn(listing ?? '', word));
  const followers = later.map((positions) => new Set(positions));
  return starts.filter((start) => followers.every((positions, index) => positions.has(start + index + 1))).length;
}

export function lengthOf(listing: string | null): number {
  return Number.parseInt(listing ?? '0', 10);
}
