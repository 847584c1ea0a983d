import { afterAll, beforeAll, describe, expect, inject, test } from 'vitest';
import { ask, FORCED, FOREIGN_NAMES, NORMAL_PLAN } from '../../equiv/answer.js';
import { difference } from '../../equiv/compare.js';
import { explain } from '../../equiv/execution.js';
import {
  CORPORA,
  type CorpusCase,
  type CorpusName,
  loadCorpus,
  oneRowIn,
  readCases,
  writableTables,
} from '../../tools/sandbox/corpus.js';
import { Database } from '../../tools/sandbox/database.js';

const NAMES = { heap: FORCED, foreign: [...FORCED, FOREIGN_NAMES] };
const ROWS: Partial<Record<CorpusName, number>> = { tpch: 10_000, dashboard: 10_000, reports: 2000 };

/** What a foreign table lacks: system columns, samples and row locks. */
const NEEDS_HEAP = /\b(ctid|tableoid|[cx]m(in|ax)|TABLESAMPLE|FOR (UPDATE|SHARE))\b/i;
/** Nor has it a primary key, on which GROUP BY may rely. */
const UNGROUPED_COLUMN = '42803';

/** Deletes and moves rows of every table, with a VACUUM between so that addresses are used again. */
async function writeEverywhere(db: Database) {
  const writer = await db.connect(...NORMAL_PLAN, 'session_replication_role = replica');
  const share = (seed: number) => oneRowIn(20, seed);
  for (const { name, col } of await writableTables(db)) {
    await writer.query(
      `DELETE FROM ONLY ${name} WHERE ${share(1)}; UPDATE ONLY ${name} SET ${col} = ${col} WHERE ${share(2)}`,
    );
    await writer.query(`VACUUM ${name}`);
    await writer.query(`UPDATE ONLY ${name} SET ${col} = ${col} WHERE ${share(3)}`);
  }
}

/** Returns how answers differed, and why the case was not pushed if it should have been. */
async function check(db: Database, each: CorpusCase, fresh: boolean) {
  const wrong: string[] = [];
  let declined: string | undefined;
  const expected = await ask(await db.session(...NORMAL_PLAN), each);
  // The writes may remove the very row that raises.
  if (fresh && (expected.kind === 'error') !== each.error)
    wrong.push(`${each.id}: the normal plan gave ${expected.kind}`);

  for (const [names, settings] of Object.entries(NAMES)) {
    if (names === 'foreign' && NEEDS_HEAP.test(each.sql)) continue;
    const client = await db.session(...settings);
    const actual = await ask(client, each);
    if (names === 'foreign' && actual.kind === 'error' && actual.code === UNGROUPED_COLUMN) continue;
    const differs = difference(expected, actual, each);
    if (differs !== undefined) wrong.push(`${each.id}, ${names} names: ${differs}`);
    if (each.push && expected.kind === 'rows' && declined === undefined) {
      const { pushed, why } = await explain(client, each);
      if (!pushed) declined = `${names} names: ${why}`;
    }
  }
  return { wrong, declined };
}

describe.each(CORPORA)('%s', (corpus) => {
  const cases = readCases(corpus);
  let db: Database;

  beforeAll(async () => {
    db = await Database.create(inject('cluster'));
    // Compiling each of several hundred small queries would take longer than running them.
    await db.query(`ALTER DATABASE ${db.name} SET jit = off`);
    await loadCorpus(db, corpus, ROWS[corpus]);
    await db.accelerate();
  });
  afterAll(() => db.close());

  test('same answers before and after writes, and DuckDB runs all but the listed cases', {
    timeout: 900_000,
  }, async () => {
    const declined = new Map<string, string>();
    const differences = async (fresh: boolean) => {
      const wrong: string[] = [];
      for (const each of cases) {
        const result = await check(db, { ...each, push: each.push && !declined.has(each.id) }, fresh);
        wrong.push(...result.wrong);
        if (result.declined !== undefined) declined.set(each.id, result.declined);
      }
      return wrong.join('\n');
    };
    expect.soft(await differences(true), 'on fresh mirrors').toBe('');
    await writeEverywhere(db);
    expect.soft(await differences(false), 'after unrefreshed writes').toBe('');

    const reasons = [...declined].map(([id, why]) => `${id}, ${why}\n`).join('');
    const ids = cases.flatMap(({ id }) => (declined.has(id) ? [`${id}\n`] : [])).join('');
    if (corpus === 'tpch') expect(reasons).toBe('');
    else await expect(ids, reasons).toMatchFileSnapshot(`../corpus/${corpus}/not-pushed.txt`);
  });
});
