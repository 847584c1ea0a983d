// Runs one fragment.
import { ARITHMETICS, type Session } from '../kernels/kernel.js';
import type { Rows } from '../kernels/value.js';
import { Zone } from '../kernels/zone.js';
import { openRelation } from '../mirror/relation.js';
import type { RunRequest } from '../protocol/calls.js';
import { emitFragment } from '../translate/emit/fragment.js';
import type { Fragment } from '../translate/fragment.js';
import { type AskPostgres, Preparation } from './preparation.js';
import { type Channel, type Spooled, StatementFailure, spool } from './statements.js';
import { isUtc } from './zones.js';

/** The failures that wider numerics may cure. */
const OVERFLOWS: ReadonlySet<string> = new Set(['Out of Range Error', 'Conversion Error']);

export interface Job {
  readonly fragment: Fragment;
  readonly request: RunRequest;
  readonly attachments: readonly Uint8Array[];
  readonly askPostgres: AskPostgres;
}

export async function runFragment(channel: Channel, job: Job): Promise<Spooled> {
  const { fragment, request } = job;
  const { workspace } = channel;
  const tables: Rows[] = [];
  for (const state of request.relations) tables.push(await openRelation(workspace, state, job.attachments));
  const host = new Preparation(channel, job.askPostgres, request.childCost);
  const { timeZone, canonicalOutput, parameters } = request;
  const zone: Session['zone'] = (name) => (isUtc(name ?? timeZone) ? Zone.UTC : host.zone(name));
  const session = { zone, canonicalOutput, forced: request.childCost === undefined };

  const tried = new Set<string>();
  let failure: unknown;
  for (const arithmetic of ARITHMETICS) {
    try {
      const sql = await host.complete(() => emitFragment(fragment, { session, arithmetic, parameters, tables, host }));
      if (tried.has(sql)) continue;
      tried.add(sql);
      const result = await spool(channel, sql);
      return fragment.program.columns.length === 0 ? { count: result.count, body: [] } : result;
    } catch (error) {
      if (!(error instanceof StatementFailure && OVERFLOWS.has(error.kind))) throw error;
      failure = error;
    }
  }
  throw failure;
}
