// Decides which shapes stay on the normal plan after the query process has died, and for how long.
//
// If several shapes were running, there is no telling which of them killed the process, so all are quarantined briefly.
// A shape that is running again at a later death is the likely cause. It is quarantined for longer, and those that were
// running beside it for the first time are not.
import { LRUCache } from 'lru-cache';

/**
 * How long the first, second and third quarantine of a shape last. The fourth lasts until `sift serve` is restarted.
 */
const QUARANTINE_MS: readonly number[] = [10 * 60_000, 2 * 3600_000, 24 * 3600_000];
const SHAPES_REMEMBERED = 1000;

/** For each shape's id, the time at which it may run again. That may be Infinity. */
export type QuarantineExpiries = ReadonlyMap<string, number>;

export class Quarantine {
  readonly #suspects: LRUCache<string, { readonly deaths: number; readonly until: number }> = new LRUCache({
    max: SHAPES_REMEMBERED,
  });

  /**
   * Records a death, and returns those of the running shapes that it puts in quarantine. `isOwnFault` is false if the
   * cause may lie outside the process, as when somebody killed it. If it is true, a shape that ran alone is known to be
   * the cause.
   */
  blame(running: readonly string[], isOwnFault: boolean, now: number): QuarantineExpiries {
    const deathsOf = (id: string): number => this.#suspects.get(id)?.deaths ?? 0;
    const most = Math.max(...running.map(deathsOf));
    const isProven = isOwnFault && running.length === 1;
    const until = now + (isProven ? Infinity : (QUARANTINE_MS[most] ?? Infinity));
    const blamed = running.filter((id) => deathsOf(id) === most);
    for (const id of blamed) this.#suspects.set(id, { deaths: most + 1, until });
    return new Map(blamed.map((id) => [id, until]));
  }

  get holds(): QuarantineExpiries {
    return new Map([...this.#suspects].map(([id, { until }]) => [id, until]));
  }
}
