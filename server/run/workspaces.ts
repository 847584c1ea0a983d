// Gives each run a DuckDB connection of its own, and replaces an instance that a fatal error has invalidated.
import type { Logger } from 'pino';
import type { Engine } from '../../mirror/engine.js';
import { Workspace } from '../../mirror/workspace.js';

/** One instance, and its connections. */
class Pool {
  readonly idle: Workspace[] = [];
  readonly runs: Set<Promise<unknown>> = new Set();

  constructor(readonly engine: Engine) {}

  async use<T>(work: (workspace: Workspace) => Promise<T>): Promise<T> {
    const workspace = this.idle.pop()?.reuse() ?? (await Workspace.open(this.engine));
    try {
      return await work(workspace);
    } finally {
      // The reply may have been sent, so a failure here costs only the connection.
      await workspace.release().then(
        () => this.idle.push(workspace),
        () => workspace.connection.closeSync(),
      );
    }
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.runs);
    await Promise.all(this.idle.splice(0).map((workspace) => workspace.close()));
    await this.engine.close();
  }
}

export class Workspaces {
  private pool: Pool;
  private recovery: Promise<void> | undefined;

  constructor(
    engine: Engine,
    private readonly reopen: () => Promise<Engine>,
    private readonly log: Logger,
  ) {
    this.pool = new Pool(engine);
  }

  get engine(): Engine {
    return this.pool.engine;
  }

  async use<T>(work: (workspace: Workspace) => Promise<T>): Promise<T> {
    const { pool } = this;
    const run = pool.use(work);
    pool.runs.add(run);
    try {
      return await run;
    } catch (error) {
      this.recovery ??= this.recover().finally(() => {
        this.recovery = undefined;
      });
      throw error;
    } finally {
      pool.runs.delete(run);
    }
  }

  /** No run may be under way. */
  async close(): Promise<void> {
    await this.recovery;
    await this.pool.close();
  }

  /** Asks the instance itself, since a fatal error can surface as any other. If this fails, the next run tries again. */
  private async recover(): Promise<void> {
    const old = this.pool;
    try {
      if (await old.engine.isAlive()) return;
      this.pool = new Pool(await this.reopen());
      this.log.error('DuckDB met a fatal error, and has been started again');
      await old.close();
    } catch (error) {
      this.log.error(error, 'could not replace DuckDB after a fatal error');
    }
  }
}
