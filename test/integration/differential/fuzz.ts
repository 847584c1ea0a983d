// The long mode of the differential tests.
import { Command } from 'commander';
import { z } from 'zod';
import { FAMILIES } from '../../../kernels/table.js';
import { type ClusterAddress, withCluster } from '../../../tools/sandbox/cluster.js';
import type { Serving } from '../../../tools/sandbox/command.js';
import { Database } from '../../../tools/sandbox/database.js';
import { Contest, describeQuestion } from './contest.js';
import { callsOf, keysOf, readCatalog } from './kernels/calls.js';
import { examine } from './kernels/examine.js';
import { createPoolTables } from './kernels/tables.js';
import { Campaign } from './queries/campaign.js';
import { generateQuery } from './queries/generator.js';
import { createQueryTables } from './queries/schema.js';

const whole = z.coerce.number().int().nonnegative();
const { seed, count, kernels } = z
  .object({ seed: whole, count: whole.optional(), kernels: z.string().optional() })
  .parse(
    new Command('npm run fuzz --')
      .description('Compares sift with the normal plan, and prints each difference and crash.')
      .option('--seed <number>', "the first query's seed; even ones run under ICU and odd ones under C", '0')
      .option('--count <number>', 'how many queries (default: 10000), or trials of each kernel (default: 30)')
      .option('--kernels <pattern>', 'instead of queries, try the kernels whose "family signature" matches')
      .parse()
      .opts(),
  );

const contests: Contest[] = [];
let findings = 0;

function report(finding: string): void {
  console.log(`${finding}\n`);
  findings++;
}

function crashes(): number {
  return contests.reduce((sum, contest) => sum + contest.crashes, 0);
}

function verdict(): string {
  return `${findings} differences or faults, ${crashes()} crashes`;
}

async function fuzzKernels(open: Opener, pattern: RegExp): Promise<void> {
  const contest = await open('icu', createPoolTables);
  const catalog = await readCatalog(contest.oracle);
  const effort = { seed, turns: count ?? 30, retries: 16 };
  let entries = 0;
  for (const [name, family] of Object.entries(FAMILIES)) {
    for (const key of keysOf(family).filter((each) => pattern.test(`${name} ${each}`))) {
      (await examine(contest, key, callsOf(key, family, catalog), effort)).forEach(report);
      entries++;
    }
  }
  console.log(`${entries} kernels tried\n${verdict()}`);
}

async function fuzzQueries(open: Opener): Promise<void> {
  const [icu, c] = [await open('icu', createQueryTables), await open('c', createQueryTables)];
  const campaign = new Campaign();
  // So that an interrupted run has its tally too.
  process.on('exit', () => console.log(`${campaign.summary()}\n${verdict()}`));
  for (let index = 0; index < (count ?? 10_000); index++) {
    if (index % 500 === 0 && index > 0) console.log(`${campaign.summary()}\n${verdict()}\n`);
    const finding = await campaign.try((seed + index) % 2 === 0 ? icu : c, seed + index, index % 25 === 0);
    if (finding) report(finding);
    else if (count === 1) console.log(describeQuestion(generateQuery(seed)));
  }
}

type Opener = (locale: 'icu' | 'c', fill: (db: Database) => Promise<Serving>) => Promise<Contest>;

await withCluster({}, async (cluster: ClusterAddress) => {
  const open: Opener = async (locale, fill) => {
    const db = await Database.create(cluster, { locale });
    const contest = await Contest.open(db, await fill(db));
    contests.push(contest);
    return contest;
  };
  await (kernels === undefined ? fuzzQueries(open) : fuzzKernels(open, new RegExp(kernels)));
  if (findings + crashes() > 0) process.exitCode = 1;
});
