import { Command, InvalidArgumentError } from 'commander';
import { withCluster } from '../../../tools/sandbox/cluster.js';
import { Database } from '../../../tools/sandbox/database.js';
import { soak } from './soak.js';

function atLeast(least: number) {
  return (text: string) => {
    if (!/^\d+$/.test(text) || Number(text) < least) {
      throw new InvalidArgumentError(`It must be a whole number, at least ${least}.`);
    }
    return Number(text);
  };
}

const { seconds, seed, minPushed } = new Command('npm run soak --')
  .description('Compares both plans amid writes, migrations and kills, through PgBouncer, on a throw-away PostgreSQL.')
  .option('--seconds <n>', 'how long', atLeast(10), 600)
  .option('--seed <n>', 'chooses the statements', atLeast(0), 1)
  .option('--min-pushed <percent>', 'the least share of reads that DuckDB must answer', atLeast(0), 70)
  .parse()
  .opts<{ seconds: number; seed: number; minPushed: number }>();

await withCluster({ settings: { autovacuum_naptime: '5s' } }, async (cluster) => {
  const db = await Database.create(cluster);
  console.log(`Soaking for ${seconds} seconds, with seed ${seed}.`);
  const { figures, failures } = await soak(db, { seconds, seed, minPushed: minPushed / 100 }).finally(() => db.close());
  console.log([...figures, ...failures.map((failure) => `FAILED: ${failure}`)].join('\n'));
  if (failures.length > 0) process.exitCode = 1;
  else console.log('No wrong answer and no failed write.');
});
