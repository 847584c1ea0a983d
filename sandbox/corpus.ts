// Reads the folders of test/corpus/, whose README gives the format.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { packageRoot } from '../cli/package.js';
import type { Question } from '../equiv/answer.js';
import type { Database } from './database.js';

export const CORPORA = ['tpch', 'dashboard', 'matrix', 'traps', 'orm'] as const;
export type CorpusName = (typeof CORPORA)[number];

export interface Case extends Question {
  readonly id: string;
  /** Users expect DuckDB to run it. */
  readonly push: boolean;
  /** The normal plan raises an error. */
  readonly error: boolean;
}

const flagList = z.array(z.enum(['push', 'same', 'ordered', 'approx', 'error', 'preagg']));

function readCorpusFile(corpus: CorpusName, file: string): string {
  return readFileSync(join(packageRoot, 'test/corpus', corpus, file), 'utf8');
}

function directives(text: string, name: string): string[] {
  return text.split('\n').flatMap((line) => (line.startsWith(`-- ${name} `) ? [line.slice(name.length + 4)] : []));
}

export function readCases(corpus: CorpusName): Case[] {
  const [, ...blocks] = readCorpusFile(corpus, 'cases.sql').split(/^-- case /m);
  return blocks.map((block): Case => {
    const [heading = '', ...lines] = block.split('\n');
    const [id = '', ...words] = heading.trim().split(/ +/);
    const flags = flagList.parse(words);
    const statement = lines.filter((line) => !line.startsWith('--')).join('\n');
    return {
      id,
      sql: statement.trim().replace(/;$/, ''),
      params: directives(block, 'params').flatMap((list) => z.array(z.unknown()).parse(JSON.parse(list))),
      settings: directives(block, 'set'),
      push: flags.includes('push'),
      error: flags.includes('error'),
      ordered: flags.includes('ordered'),
      approx: flags.includes('approx'),
    };
  });
}

/** Creates and fills the corpus's tables. Without `rows` they have the corpus's own default size. */
export async function loadCorpus(database: Database, corpus: CorpusName, rows?: number): Promise<void> {
  const client = await database.connect(`corpus.rows = '${rows ?? ''}'`);
  const setup = readCorpusFile(corpus, 'setup.sql');
  for (const file of directives(setup, 'needs')) await client.query(readCorpusFile(corpus, file));
  await client.query(setup);
  await client.query('VACUUM ANALYZE');
  await client.end();
}
