// Work that only PostgreSQL's analyzer can do: indexing rows that no sidecar holds, and judging words.
import { LRUCache } from 'lru-cache';
import { at, type Rows } from '../../kernels/value.js';
import { csvReader } from '../../mirror/csv.js';
import { spoolCsv, type Workspace } from '../../mirror/workspace.js';
import { BOOL, INT8, STRING } from '../../protocol/builtins.js';
import type { Lookup } from '../../protocol/calls.js';
import type { Errands } from './errands.js';
import type { Analyzer, Term } from './program.js';
import { type IndexTables, oneTableOf, tablesOver } from './tables.js';

/** By the question, which names only tables that never change. They hold the words of rows, so they do not stay long. */
const answers: LRUCache<string, Uint8Array> = new LRUCache({
  maxSize: 2 ** 25,
  sizeCalculation: (answer: Uint8Array, question: string): number => answer.length + question.length,
  ttl: 60_000,
  ttlAutopurge: true,
});

export class Answers {
  constructor(
    private readonly workspace: Workspace,
    private readonly errands: Errands | undefined,
    private readonly analyzer: Analyzer,
  ) {}

  async indexOf({ from, values }: Rows, position: number): Promise<IndexTables> {
    const { sql } = at(values, position);
    const lookup: Lookup = { kind: 'postings', stem: this.analyzer.stem || undefined };
    return tablesOver(
      await this.table(lookup, `SELECT address, ${sql} FROM ${from} WHERE ${sql} IS NOT NULL`, oneTableOf),
    );
  }

  /** A table of those words of a query that the term accepts. */
  accepted({ form, text }: Term, words: string): Promise<string> {
    const lookup: Lookup = { kind: 'words', operation: form, text };
    return this.table(lookup, `SELECT 0, word FROM (${words})`, (listings) => `SELECT listing FROM ${listings}`);
  }

  /** `select` is given the answer for each line's text as `listing`, and the line's number as `address` and `place`. */
  private async table(lookup: Lookup, lines: string, select: (listings: string) => string): Promise<string> {
    if (!this.errands) return `(${select("(SELECT 0 AS address, 0 AS place, '' AS listing WHERE false)")})`;
    const question = JSON.stringify([this.analyzer.name, lookup, lines]);
    // Other runs wait for a table on the shelf, so this one's backend has its say before.
    const answer = answers.get(question) ?? Uint8Array.from(await this.errands.ask(lookup, lines));
    answers.set(question, answer, { noUpdateTTL: true });
    return this.workspace.shelved([lookup.kind, answer], async (create, table) => {
      const types = [INT8, BOOL, STRING];
      const csv = csvReader({ ...spoolCsv(this.workspace, [answer], types.length), fromHeap: false, types });
      const listings = `(SELECT CAST(t0 AS BIGINT) AS address, address AS place, t2 AS listing FROM ${csv})`;
      await this.workspace.connection.run(`${create} AS ${select(listings)}`);
      return table;
    });
  }
}
