// Runs in the query process. It refuses shapes that are in quarantine, and records which shapes are running, so that
// the supervisor knows what to blame if the process dies.
import { Decline } from '../../kernels/decline.js';
import type { Shape } from '../../protocol/shape.js';
import { identify } from '../../protocol/shape-identity.js';
import type { QuarantineExpiries } from './quarantine.js';
import type { RunningShapes } from './running.js';

/** The shape shared by all fragments that came without their statement. */
const UNKNOWN: Shape = { statement: '', above: [] };

export class CrashGuard {
  /** `expiries` never changes: a shape enters quarantine only when this process dies, and the next gets a new map. */
  constructor(
    private readonly running: RunningShapes,
    private readonly expiries: QuarantineExpiries,
    /** Runs just before the process ends itself. */
    private readonly beforeEnd: () => void,
  ) {}

  /** The ids of the shapes that are refused now. */
  get quarantined(): readonly string[] {
    return [...this.expiries].filter(([, until]) => Date.now() < until).map(([id]) => id);
  }

  /**
   * Runs `work` with the shape recorded as running, or declines if the shape is in quarantine. All that DuckDB does for
   * a shape must happen inside `work`, or a crash would not be traced to it.
   */
  async run<T>(shape: Shape | undefined, work: () => Promise<T>): Promise<T> {
    const { id, shape: known } = identify(shape ?? UNKNOWN);
    const until = this.expiries.get(id) ?? 0;
    if (Date.now() < until) {
      const end = until === Infinity ? 'sift serve is restarted' : new Date(until).toISOString();
      throw new Decline(
        'crashed',
        `the server crashed while it ran shape ${id}, which is not tried again until ${end}`,
      );
    }
    return this.running.during({ id, statement: known.statement }, work);
  }

  /**
   * Kills this process if its resident memory exceeds the ceiling. It uses SIGKILL because an ordinary exit would wait
   * for DuckDB, which cannot be interrupted while it plans or computes one batch.
   */
  endIfLargerThan(ceilingBytes: number): void {
    const bytes = process.memoryUsage.rss();
    if (bytes <= ceilingBytes) return;
    this.running.noteCeiling(bytes);
    try {
      this.beforeEnd();
    } finally {
      process.kill(process.pid, 'SIGKILL');
    }
  }
}
