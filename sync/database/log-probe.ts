// Finds out which of many change logs have entries. The scheduler asks every second, so a statement for each log, or
// planning one for all of them each time, would cost more than all its other work.
import { oid } from '../../protocol/type.js';
import { isContention } from './contention.js';
import { isStatementError } from './errors.js';
import type { Mirror } from './mirrors.js';
import type { SyncSession } from './session.js';

/** A statement locks every log that it reads, and PostgreSQL by default has room for 64 locks a session. */
const LOGS_AT_ONCE = 50;

interface Batch {
  readonly mirrors: readonly Mirror[];
  isPrepared: boolean;
}

/** It owns the session's prepared statements. */
export class LogProbe {
  #batches: Batch[] = [];

  constructor(private readonly session: SyncSession) {}

  /** Replaces the mirrors whose logs are read. */
  async watch(mirrors: readonly Mirror[]): Promise<void> {
    await this.session.run('DEALLOCATE ALL');
    const logged = mirrors.filter(({ log }) => log !== null);
    this.#batches = [];
    for (let first = 0; first < logged.length; first += LOGS_AT_ONCE) {
      this.#batches.push({ mirrors: logged.slice(first, first + LOGS_AT_ONCE), isPrepared: false });
    }
  }

  /** The oids of the mirrors whose logs may have entries. All other logs are empty. */
  async written(): Promise<ReadonlySet<number>> {
    const found: number[] = [];
    for (const [index, batch] of this.#batches.entries()) found.push(...(await this.#read(`logs_${index}`, batch)));
    return new Set(found);
  }

  async #read(name: string, batch: Batch): Promise<number[]> {
    try {
      if (!batch.isPrepared) {
        const selects = batch.mirrors.map((each) => `(SELECT ${each.oid}::oid FROM ${each.logName} LIMIT 1)`);
        await this.session.run(`PREPARE ${name} AS ${selects.join(' UNION ALL ')}`);
        batch.isPrepared = true;
      }
      return await this.session.column(oid, `EXECUTE ${name}`);
    } catch (error) {
      // One of the logs is locked or has just been dropped, so nothing is known of the others either.
      if (isContention(error) || isStatementError(error)) return batch.mirrors.map((each) => each.oid);
      throw error;
    }
  }
}
