// What EXPLAIN ANALYZE is told of a run.
import type { Audience, DescribeRequest, Explanation, RunRequest } from '../protocol/calls.js';
import { describe } from './describe.js';
import { errandsOf } from './errands.js';
import { explanationOf } from './explanation.js';
import { Meter } from './meter.js';
import type { AskPostgres } from './preparation.js';
import { reportOf } from './report.js';
import type { Outcome } from './run.js';
import type { Channel } from './statements.js';

/** The same call without its attachments, which a pasted statement could not read. */
function undressed(request: RunRequest, explain: Audience): DescribeRequest {
  const relations = request.relations.map((state) => ({
    ...state,
    leaves: state.leaves.map(({ removed, rows, ...leaf }) => ({
      ...leaf,
      pending: (removed ?? rows) === undefined ? 0 : 1,
    })),
  }));
  return { ...request, call: 'describe', explain, relations, unknownParameters: [] };
}

export async function explainRun(
  channel: Channel,
  request: RunRequest,
  audience: Audience,
  outcome: Outcome,
  ask: AskPostgres,
): Promise<Explanation> {
  const report = await reportOf(channel.workspace, outcome, channel.meter);
  // These are no part of the run's profile. The heap may no longer have the rows of the last refresh.
  const errands = { ...errandsOf({ ...channel, meter: new Meter() }, ask), read: undefined };
  const sql = audience.verbose ? (await describe(channel, undressed(request, audience), ask, errands)).sql : undefined;
  return explanationOf({ ...report, fragment: outcome.script.fragment, sql }, audience);
}
