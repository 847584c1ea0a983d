// Generated queries against PostgreSQL. `npm run fuzz` runs many more.
import { expect, test } from 'vitest';
import { testDatabase } from '../support/database.js';
import { Contest } from './contest.js';
import { Campaign } from './queries/campaign.js';
import { createQueryTables } from './queries/schema.js';

const COUNT = 120;

test.for([
  ['icu', 0],
  ['c', 1],
] as const)('generated queries agree in the %s locale', { timeout: 600_000 }, async ([locale, first]) => {
  const db = await testDatabase({ locale });
  await createQueryTables(db);
  const contest = await Contest.open(db);
  const campaign = new Campaign();
  const findings: string[] = [];
  for (let index = 0; index < COUNT; index++) {
    const finding = await campaign.try(contest, first + 2 * index, index % 2 === 0);
    if (finding) findings.push(finding);
  }
  expect(findings.length, findings.join('\n\n')).toBe(0);
  expect(campaign.compared / COUNT, campaign.summary()).toBeGreaterThan(0.9);
  expect(campaign.pushed / campaign.explained, campaign.summary()).toBeGreaterThan(0.6);
});
