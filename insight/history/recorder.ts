// Adds the server's finished calls to the run history, and queues them for assessment. All of this happens after the
// reply has been sent.
import { z } from 'zod';
import { total } from '../../mirror/manifest.js';
import type { Finding } from '../../protocol/advice.js';
import { type NoteRequest, planRequest } from '../../protocol/calls.js';
import type { CompletedCall, Observer } from '../../protocol/observer.js';
import type { Report } from '../../protocol/report.js';
import { type Fragment, shapeOfFragment } from '../../translate/fragment.js';
import type { AssessedRun } from '../advice/assessed-run.js';
import { assessFragment } from '../advice/fragment.js';
import { checkMirrors } from '../advice/statement.js';
import { outcomeOf } from '../outcome.js';
import type { Assessor } from './assessor.js';
import type { History } from './history.js';
import { durationOf, type ShapeRecord } from './record.js';

/** The few fields that the history needs. The rest is not validated, since it may be why the call was declined. */
const requestFields = z.object({
  statement: z.string().optional(),
  fragment: z.string().optional(),
  explain: z.unknown().optional(),
});

function read(request: string): z.infer<typeof requestFields> {
  try {
    return requestFields.parse(JSON.parse(request));
  } catch {
    return {};
  }
}

/** Advice on missing mirrors plans the query again. For a longer request, that would hold up other queries. */
const MAX_REPLANNED_REQUEST: number = 64 * 1024;

type RunDetails = Pick<AssessedRun, 'fragment' | 'relations' | 'used' | 'scanned'>;
type WithQueryAccess = <T>(
  signal: AbortSignal,
  work: (access: Pick<AssessedRun, 'workspace' | 'query'>) => Promise<T>,
) => Promise<T>;

/**
 * DuckDB's mean time for a run. Runs from the result cache count too, because the estimated saving is later multiplied
 * by the number of all runs.
 */
function duckdbMs({ runs }: ShapeRecord): number {
  return total(runs.map((run) => (run.outcome === 'answered' ? run.report.time.duckdb : 0))) / runs.length;
}

export class Recorder implements Observer {
  /** `obstacles` says, by oid, why a table cannot be mirrored. */
  constructor(
    private readonly history: History,
    private readonly assessor: Assessor,
    private readonly obstacles: () => Promise<ReadonlyMap<number, string>>,
  ) {}

  wantsProfile({ shape }: Fragment): boolean {
    return shape !== undefined && this.history.claimProfile(shape);
  }

  /** Records a run that was answered. `withQueryAccess` lets the assessment query DuckDB later. */
  receive(report: Report, { fragment, relations, used, scanned }: RunDetails, withQueryAccess: WithQueryAccess): void {
    if (!fragment.shape) return;
    const record = this.history.add(fragment.shape, { outcome: 'answered', ms: durationOf(report), report });
    this.assessor.offer(record, (signal) => {
      const pending = report.tables.map(({ liveRows }) => liveRows);
      const known = { fragment, relations, used, scanned, pending, ms: duckdbMs(record) };
      return withQueryAccess(signal, (access) =>
        assessFragment({ ...known, ...access, showsValues: false, sampled: false, guarded: false }),
      );
    });
  }

  /** Records a fragment that the shim gave up by itself. */
  note({ fragment, planning, reason }: NoteRequest): void {
    const shape = shapeOfFragment(fragment);
    if (shape)
      this.history.add(shape, planning ? { outcome: 'declined', reason } : { outcome: 'fallback', ms: 0, reason });
  }

  /** Records a call that was declined or cancelled. Answered runs come through `receive`, with their report. */
  observe(exchange: CompletedCall): void {
    const result = outcomeOf(exchange);
    if (result.outcome === 'answered') return;
    const { call, request, ms } = exchange;
    const { statement, fragment, explain } = read(request);
    if (call === 'plan') {
      if (result.outcome !== 'declined' || statement === undefined || explain) return;
      const record = this.history.add({ statement, above: [] }, result);
      if (result.reason.code === 'not-mirrored' && request.length <= MAX_REPLANNED_REQUEST) {
        this.assessor.offer(record, async () => ({ findings: [...(await this.#lacking(request))], declared: [] }));
      }
      return;
    }
    const shape = fragment === undefined ? undefined : shapeOfFragment(fragment);
    if (!shape) return;
    this.history.add(
      shape,
      'reason' in result ? { outcome: 'fallback', ms, reason: result.reason } : { outcome: 'cancelled', ms },
    );
  }

  async #lacking(request: string): Promise<readonly Finding[]> {
    return checkMirrors(planRequest.parse(JSON.parse(request)).query, await this.obstacles());
  }
}
