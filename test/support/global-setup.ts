import { execFileSync } from 'node:child_process';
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
  return cluster.stop;
}
