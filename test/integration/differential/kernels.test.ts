// Every entry of the kernel table against PostgreSQL. One family: `npx vitest run differential/kernels -t 'family text$'`.
import { expect, test } from 'vitest';
import { FAMILIES } from '../../../kernels/table.js';
import { fileDatabase } from '../../support/database.js';
import { Contest } from './contest.js';
import { callsOf, keysOf, readCatalog } from './kernels/calls.js';
import { examine } from './kernels/examine.js';
import { createPoolTables } from './kernels/tables.js';

const db = await fileDatabase();
const contest = await Contest.open(db, await createPoolTables(db));
const catalog = await readCatalog(contest.oracle);
const effort = { seed: 1, turns: 4, retries: 2 };

test.for(Object.entries(FAMILIES))('family %s', { timeout: 600_000 }, async ([, family]) => {
  const findings: string[] = [];
  for (const key of keysOf(family))
    findings.push(...(await examine(contest, key, callsOf(key, family, catalog), effort)));
  expect(findings.length, findings.join('\n\n')).toBe(0);
});

test('a function that goes by lookup does not pass for a kernel', async () => {
  const key = 'quote_ident(text)';
  expect(await examine(contest, key, callsOf(key, {}, catalog), effort)).toEqual([
    expect.stringContaining('never ran'),
  ]);
});
