// The part of docs/coverage.md that is generated from the kernel table.
import { AGGREGATES, COMPARISONS, FAMILIES, TABLES } from '../../kernels/table.js';
import { markdownTable } from './markdown.js';

/** `lower` for `lower(text)`, and `int*pl` for all of `int2pl`, `int48pl` and so on. */
function nameOf(signature: string): string {
  return signature.replace(/\(.*/, '').replace(/^(int|float)[248]{1,2}(?=[a-z])/, '$1*');
}

function listOf(names: Iterable<string>): string {
  return [...new Set(names)]
    .sort()
    .map((name) => `\`${name}\``)
    .join(', ');
}

export function kernelList(): string {
  const families = Object.entries(FAMILIES).flatMap(([family, { scalars = {} }]) => {
    const names = listOf(Object.keys(scalars).map(nameOf));
    return names ? [[family, names]] : [];
  });
  const compared = [...COMPARISONS.keys()].flatMap((signature) => /\((.*)\)/.exec(signature)?.[1]?.split(',') ?? []);
  return markdownTable(
    ['family', 'kernels'],
    [
      ...families,
      ['comparisons of', listOf(compared)],
      ['aggregates and windows', listOf([...AGGREGATES.keys()].map(nameOf))],
      ['functions in FROM', listOf([...TABLES.keys()].map(nameOf))],
    ],
  );
}
