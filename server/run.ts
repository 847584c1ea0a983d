// Runs one fragment.
import { ARITHMETICS, type Session } from '../kernels/kernel.js';
import { Zone } from '../kernels/zone.js';
import { type OpenRelation, openRelation } from '../mirror/relation.js';
import type { RunRequest } from '../protocol/calls.js';
import { type Rewritten, withSidecars } from '../sidecars/use.js';
import { emitFragment, type Run } from '../translate/emit/fragment.js';
import type { Fragment } from '../translate/fragment.js';
import { type AskPostgres, Preparation } from './preparation.js';
import { fetchResult, type Result } from './result.js';
import { type Channel, StatementFailure } from './statements.js';
import { isUtc } from './zones.js';

/** The failures that wider numerics may cure. */
const OVERFLOWS: ReadonlySet<string> = new Set(['Out of Range Error', 'Conversion Error']);

export interface Job {
  readonly fragment: Fragment;
  readonly request: RunRequest;
  readonly attachments: readonly Uint8Array[];
  readonly askPostgres: AskPostgres;
}

export interface Outcome extends Result, Pick<Rewritten, 'used' | 'scanned'> {}

class Runner {
  private readonly host: Preparation;
  private readonly session: Session;
  private readonly failures: Map<string, StatementFailure> = new Map();

  constructor(
    private readonly channel: Channel,
    private readonly job: Job,
    private readonly relations: readonly OpenRelation[],
  ) {
    const { timeZone, canonicalOutput, childCost } = job.request;
    this.host = new Preparation(channel, job.askPostgres, childCost);
    const zone: Session['zone'] = (name) => (isUtc(name ?? timeZone) ? Zone.UTC : this.host.zone(name));
    this.session = { zone, canonicalOutput, forced: childCost === undefined };
  }

  /** Tries the fastest way first. A sidecar raises where it is not exact, and so does too narrow a numeric. */
  async run(): Promise<Outcome> {
    const { fragment, request } = this.job;
    const tables = this.relations.map(({ rows }) => rows);
    const run: Run = {
      session: this.session,
      arithmetic: 'narrow',
      parameters: request.parameters,
      tables,
      host: this.host,
    };
    const rewritten = await this.host.complete(() =>
      withSidecars(this.channel.workspace, fragment, run, this.relations),
    );
    if (rewritten.used.length === 0) return { ...rewritten, ...(await this.widening(fragment, run)) };
    try {
      return { ...rewritten, ...(await this.attempt(rewritten.fragment, { ...run, tables: rewritten.tables })) };
    } catch (error) {
      if (!(error instanceof StatementFailure)) throw error;
      return { used: [], scanned: [], ...(await this.widening(fragment, run)) };
    }
  }

  private async widening(fragment: Fragment, run: Run): Promise<Result> {
    let failure: unknown;
    for (const arithmetic of ARITHMETICS) {
      try {
        return await this.attempt(fragment, { ...run, arithmetic });
      } catch (error) {
        if (!(error instanceof StatementFailure && OVERFLOWS.has(error.kind))) throw error;
        failure = error;
      }
    }
    throw failure;
  }

  private async attempt(fragment: Fragment, run: Run): Promise<Result> {
    const sql = await this.host.complete(() => emitFragment(fragment, run));
    const known = this.failures.get(sql);
    if (known) throw known;
    try {
      return await fetchResult(this.channel, this.job.fragment, sql);
    } catch (error) {
      if (error instanceof StatementFailure) this.failures.set(sql, error);
      throw error;
    }
  }
}

export async function runFragment(channel: Channel, job: Job): Promise<Outcome> {
  const relations: OpenRelation[] = [];
  for (const state of job.request.relations)
    relations.push(await openRelation(channel.workspace, state, job.attachments));
  return new Runner(channel, job, relations).run();
}
