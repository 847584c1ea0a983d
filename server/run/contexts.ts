// Gives each run what its statements share: a turn, a connection, a deadline and a watchdog.
import type { Logger } from 'pino';
import { Decline } from '../../kernels/decline.js';
import type { RunBudget } from '../cost/budget.js';
import { CpuShares, WorkClock } from '../cost/work-clock.js';
import type { CrashGuard } from '../crashes/guard.js';
import type { Limits } from '../limits.js';
import type { BackendConnection } from '../wire/backend-connection.js';
import { Admission } from './admission.js';
import { withDeadline } from './deadline.js';
import { Meter } from './meter.js';
import type { RunContext } from './statements.js';
import { stoppable } from './stoppable.js';
import { watchdog } from './watch.js';
import type { Workspaces } from './workspaces.js';

export class RunContexts {
  private readonly admission: Admission;
  private readonly cpuShares: CpuShares = new CpuShares();

  constructor(
    private readonly workspaces: Workspaces,
    private readonly options: { readonly limits: Limits; readonly guard: CrashGuard; readonly log: Logger },
  ) {
    this.admission = new Admission(options.limits.runs, options.limits.queueMs);
  }

  /** How long a run would wait for its turn at this moment. */
  get queueMs(): number {
    return this.admission.queueMs;
  }

  /** Waits for a turn, and then does the work on a connection of its own, all within the budget's time. */
  whenAdmitted(
    backend: BackendConnection,
    { limitMs, expectedMs }: RunBudget,
    work: (context: RunContext, clock: WorkClock) => Promise<void>,
  ): Promise<void> {
    const tooSlow = (): Decline => new Decline('slower', 'DuckDB took longer than the normal plan should');
    const clock = new WorkClock(this.cpuShares);
    const admitted = async (signal: AbortSignal): Promise<void> => {
      await this.admission.enter(signal, expectedMs);
      try {
        await clock.computing(() => this.atOnce(signal, this.options.log, (context) => work(context, clock)));
      } finally {
        this.admission.leave(expectedMs);
      }
    };
    // On another machine the normal plan would not have to wait for the server's cores, so there all time counts.
    const { isLocal, lookupMs: earlierMs } = backend;
    const spentMs = isLocal ? (): number => clock.ms + backend.lookupMs - earlierMs : undefined;
    return withDeadline(backend.disconnected, limitMs, tooSlow, admitted, spentMs);
  }

  /** Does the work without a turn or a deadline. */
  atOnce<T>(outer: AbortSignal, log: Logger, work: (context: RunContext) => Promise<T>): Promise<T> {
    const { limits, guard } = this.options;
    return this.workspaces.use((workspace) =>
      stoppable(outer, watchdog(workspace, limits, guard), (signal) =>
        work({ workspace, signal, resultBytes: limits.resultBytes, meter: new Meter(), log }),
      ),
    );
  }
}
