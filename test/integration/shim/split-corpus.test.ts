// The corpora's queries are cut at every stage of every level, and then forced to the child. The scripted server
// checks each tree against the protocol's schema on the way.
import { describe, expect, test } from 'vitest';
import { ask, FORCED, NORMAL_PLAN } from '../../../equiv/answer.js';
import { difference } from '../../../equiv/compare.js';
import type { Cut } from '../../../protocol/calls.js';
import type { Query } from '../../../protocol/tree.js';
import { CORPORA, loadCorpus, readCases } from '../../../tools/sandbox/corpus.js';
import { fileDatabase } from '../../support/database.js';
import { scriptedServer } from './scripted.js';
import { cut, cutting, declining } from './scripted-server.js';
import { outputsAt, queriesIn, STAGES } from './tree-walk.js';

function cutsOf(query: Query) {
  const applies = {
    rows: true,
    groups: query.grouping,
    having: query.having,
    windows: query.windows.length,
    distinct: query.distinct,
    limit: query.sort.length || query.limit,
    whole: query.id > 0,
  };
  const stages = STAGES.filter((stage) => applies[stage]);
  return stages.map((stage) => [cut({ query: query.id, stage, outputs: outputsAt(query, stage) })]);
}

describe.each(CORPORA)('%s', async (corpus) => {
  const db = await fileDatabase();
  await loadCorpus(db, corpus, corpus === 'matrix' ? undefined : 3000);
  const server = await scriptedServer(db);

  test('a cut that falls back gives the normal answer', async () => {
    const [normal, forced] = [await db.session(...NORMAL_PLAN, 'jit = off'), await db.session(...FORCED, 'jit = off')];
    const differences: string[] = [];
    let [tried, ran] = [0, 0];
    // The matrix is large, and repeats its shapes.
    const cases = readCases(corpus).filter((_, index) => corpus !== 'matrix' || index % 4 === 0);
    for (const question of cases) {
      const expected = await ask(normal, question);
      // The first round, without a cut, learns what there is to cut.
      const rounds: Cut[][] = [[]];
      for (const cuts of rounds) {
        server.calls.length = 0;
        server.script = cutting(({ query }) => {
          if (cuts.length === 0) rounds.push(...queriesIn(query).flatMap(cutsOf));
          return cuts;
        }, declining);
        const differs = difference(expected, await ask(forced, question), question);
        if (differs) differences.push(`${question.id}, ${JSON.stringify(cuts)}: ${differs}`);
        tried += cuts.length;
        if (server.calls.some(({ call }) => call === 'run')) ran++;
      }
    }
    expect(differences).toEqual([]);
    // The rest are refused: correlated levels, and those that return composites.
    expect(ran / tried).toBeGreaterThan(0.6);
  });
});
