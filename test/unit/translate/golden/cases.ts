// The golden queries, and the file that holds the tree which the shim made of each.
import { readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { Query } from '../../../../protocol/tree.js';
import { query as querySchema } from '../../../../protocol/tree-schema.js';
import { type CorpusCase, parseCases } from '../../../../tools/sandbox/corpus.js';

export const FOLDER = import.meta.dirname;
export const TREES_FILE = join(FOLDER, 'trees.jsonl');

/** Each file of queries/ is a topic, in the format of test/corpus/. */
export function readTopics() {
  const folder = join(FOLDER, 'queries');
  return readdirSync(folder)
    .sort()
    .map((file) => ({ name: basename(file, '.sql'), cases: parseCases(readFileSync(join(folder, file), 'utf8')) }));
}

/** A tree is filed under all that it was made from, so a query that is edited has none until it is recorded again. */
export function keyOf({ settings = [], sql }: CorpusCase) {
  return [...settings, sql].join('; ');
}

/** A line for each query. Types would be half of the file, so they stand once, in its first line. */
export function formatTrees(trees: ReadonlyMap<string, Query>) {
  const types = new Map<string, unknown>();
  const abbreviate = (field: string, value: unknown) => {
    if (field !== 'type' || typeof value !== 'object') return value;
    const { name, typmod, collation } = value as { name: string; typmod?: number; collation?: { oid: number } };
    const label = `#${[name, typmod, collation?.oid].filter((part) => part !== undefined).join(' ')}`;
    types.set(label, value);
    return label;
  };
  const lines = [...trees].map((entry) => JSON.stringify(entry, abbreviate));
  return `${[JSON.stringify(Object.fromEntries(types)), ...lines].join('\n')}\n`;
}

export function parseTrees(text: string): ReadonlyMap<string, Query> {
  const [first = '', ...lines] = text.trimEnd().split('\n');
  const types = JSON.parse(first);
  const entries = lines.map((line) => JSON.parse(line, (field, value) => (field === 'type' && types[value]) || value));
  return new Map(entries.map(([key, tree]) => [key, querySchema.parse(tree)]));
}
