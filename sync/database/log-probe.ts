// Finds out which of many change logs may have entries that are not folded. The scheduler asks every second, so one
// statement looks at all of them. It waits for no lock, and keeps none.
import { oid } from '../../protocol/type.js';
import type { Mirror } from './mirrors.js';
import type { SyncSession } from './session.js';

/** The oids of the mirrors that may have changes to fold. A log that is locked or has just been dropped counts. */
export async function writtenMirrors(session: SyncSession, mirrors: readonly Mirror[]): Promise<ReadonlySet<number>> {
  const logged = mirrors.filter(({ log }) => log !== null);
  const written = await session.column(
    oid,
    `SELECT mirror FROM unnest($1::oid[], $2::oid[]) AS logs (mirror, log)
     WHERE (sift.log_state(log)).written IS NOT FALSE`,
    logged.map((each) => each.oid),
    logged.map(({ log }) => log),
  );
  return new Set(written);
}
