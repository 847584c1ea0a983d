// Gives each run a DuckDB connection of its own, and replaces an instance that a fatal error has invalidated.
import type { Logger } from 'pino';
import type { Engine } from '../../mirror/engine.js';
import { Workspace } from '../../mirror/workspace.js';

/** One DuckDB instance, with its idle connections and the runs that are under way on it. */
class Pool {
  readonly idle: Workspace[] = [];
  readonly runs: Set<Promise<unknown>> = new Set();

  constructor(readonly engine: Engine) {}

  async use<T>(work: (workspace: Workspace) => Promise<T>): Promise<T> {
    const workspace = this.idle.pop()?.reuse() ?? (await Workspace.open(this.engine));
    try {
      return await work(workspace);
    } finally {
      // The reply may have been sent already, so a failed clean-up must not fail the run. It closes the connection.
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

/** The server's pool of workspaces. A workspace is a DuckDB connection, with the files and tables that a run holds. */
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

  /** Lends `work` a workspace. If `work` fails, this checks in the background that DuckDB is still usable. */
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

  /** Closes DuckDB. The caller must have waited for every run to end. */
  async close(): Promise<void> {
    await this.recovery;
    await this.pool.close();
  }

  /**
   * Replaces the DuckDB instance if a fatal error has invalidated it. Such an error can look like any other, so this
   * probes the instance. If the replacement fails, the next run that fails tries again.
   */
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
