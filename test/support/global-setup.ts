import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import type { TestProject } from 'vitest/node';
import { packageRoot } from '../../cli/package.js';
import { type ClusterAddress, startCluster } from '../../tools/sandbox/cluster.js';

declare module 'vitest' {
  interface ProvidedContext {
    cluster: ClusterAddress;
  }
}

/** Builds the command and the shim, and starts the cluster that all test files share. */
export default async function setUp(project: TestProject) {
  // Type errors are for `npm run typecheck` to find.
  execFileSync('npx', ['tsc', '--noCheck'], { cwd: packageRoot, stdio: 'inherit' });
  const settings = { max_connections: '200', wal_level: 'logical', max_prepared_transactions: '10' };
  const cluster = await startCluster({ settings });
  project.provide('cluster', cluster.address);
  return async () => {
    // A test sees a failed assertion only as a lost connection, and the log that names it goes with the cluster.
    const failed = readFileSync(cluster.address.logFile, 'utf8').match(/^TRAP: .*/gm);
    await cluster.stop();
    if (!failed) return;
    console.error(`Assertions of the shim failed:\n${failed.join('\n')}`);
    process.exitCode = 1;
  };
}
