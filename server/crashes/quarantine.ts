// Decides which shapes stay on the normal plan after the query process has died, and for how long.
//
// Nothing tells which of several runs killed the process. So all of them are held, but not for long. A shape that is
// there again at a later death is held for longer, and its new companions are spared.
import { LRUCache } from 'lru-cache';

/** By the number of deaths that a shape has been blamed for. After these it is held until `sift serve` is restarted. */
const QUARANTINE_MS: readonly number[] = [10 * 60_000, 2 * 3600_000, 24 * 3600_000];
const SHAPES_REMEMBERED = 1000;

/** For each shape's id, the time at which it may run again. That may be Infinity. */
export type QuarantineExpiries = ReadonlyMap<string, number>;

export class Quarantine {
  readonly #suspects: LRUCache<string, { readonly deaths: number; readonly until: number }> = new LRUCache({
    max: SHAPES_REMEMBERED,
  });

  /**
   * Returns the new holds among the shapes that were running. `isOwnFault` is false if the cause may lie outside the
   * process, as when somebody killed it. Otherwise a shape that ran alone is known to be the cause.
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
