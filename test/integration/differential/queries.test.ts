// Generated queries against PostgreSQL. `npm run fuzz` runs many more.
import { expect, test } from 'vitest';
import { testDatabase } from '../../support/database.js';
import { Contest, isFault } from './contest.js';
import { Campaign } from './queries/campaign.js';
import { createQueryTables } from './queries/schema.js';

const COUNT = 120;

test.for([
  ['icu', 0],
  ['c', 1],
] as const)('generated queries agree in the %s locale', { timeout: 600_000 }, async ([locale, first]) => {
  const db = await testDatabase({ locale });
  const contest = await Contest.open(db, await createQueryTables(db));
  const campaign = new Campaign();
  const findings: string[] = [];
  for (let index = 0; index < COUNT; index++) {
    const finding = await campaign.try(contest, first + 2 * index, index % 2 === 0);
    if (finding) findings.push(finding);
  }
  expect(findings.length, findings.join('\n\n')).toBe(0);
  expect(contest.crashes).toBe(0);
  expect(campaign.compared / COUNT, campaign.summary()).toBeGreaterThan(0.9);
  expect(campaign.pushed / campaign.explained, campaign.summary()).toBeGreaterThan(0.6);
});

test('a crash is a fault and is counted, although the answer is right and the server comes back', async () => {
  const db = await testDatabase();
  await db.query('CREATE TABLE t AS SELECT 7 AS n');
  const server = await db.accelerate();
  const contest = await Contest.open(db, server);
  const question = { sql: 'SELECT sum(n) FROM t' };
  expect(await contest.actual(question)).toMatchObject({ answer: { rows: [['7']] }, fallback: undefined });
  process.kill(server.queryPid(), 'SIGSEGV');
  expect(await contest.actual(question)).toMatchObject({
    answer: { rows: [['7']] },
    fallback: expect.toSatisfy(isFault),
  });
  await expect.poll(() => contest.crashes, { timeout: 30_000 }).toBe(1);
});
