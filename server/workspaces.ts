// Admits a few runs at a time, first come first served, each on a DuckDB connection of its own.
import pLimit, { type LimitFunction } from 'p-limit';
import type { Engine } from '../mirror/engine.js';
import { Workspace } from '../mirror/workspace.js';
import { dropStalePlans } from './prepared.js';

const SWEEP_MS = 30_000;
/** A running statement holds a thread of Node's pool, which must keep some for files and for cancelling. */
const CONCURRENT_RUNS = 16;

export class Workspaces {
  private readonly idle: Workspace[] = [];
  private readonly admit: LimitFunction = pLimit(CONCURRENT_RUNS);

  private readonly sweeper: NodeJS.Timeout = setInterval(() => {
    for (const { connection } of this.idle) dropStalePlans(connection);
  }, SWEEP_MS).unref();

  constructor(private readonly engine: Engine) {}

  use(work: (workspace: Workspace) => Promise<void>): Promise<void> {
    return this.admit(async () => {
      const workspace = this.idle.pop() ?? (await Workspace.open(this.engine));
      try {
        await work(workspace);
      } finally {
        await workspace.release();
        this.idle.push(workspace);
      }
    });
  }

  /** No run may be under way. */
  async close(): Promise<void> {
    clearInterval(this.sweeper);
    await Promise.all(this.idle.splice(0).map((workspace) => workspace.close()));
  }
}
